"""What a model may hold besides plain nodes, and its inputs."""

import weakref
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from onnx_graphs import declared, encoder, floats, graph, judged, model, node
from xref.errors import XrefError
from xref.onnx.inputs import inputs_for
from xref.onnx.model import Model, module_of
from xref.onnx.runtime import Runtime
from xref.onnx.walk import Walk
from xref.runtime.pool import references_named

f32 = np.float32


def calls_in(result):
    return {site.op: (tally.calls, tally.judged) for site, tally in result.runtime.tallies.items()}


def with_control_flow():
    """A loop of 10 turns, in which a branch reads a value from two graphs further out."""
    branches = {
        "then_branch": graph([node("Add", "state step", "more")], [], "more"),
        "else_branch": graph([node("Neg", "state", "less")], [], "less"),
    }
    turn = [
        node("Less", "turn six", "early"),
        node("If", "early", "next", **branches),
        node("Identity", "going", "goes_on"),
        node("Abs", "next", "seen"),
    ]
    inputs = [
        declared("turn", np.int64, []),
        declared("going", bool, []),
        declared("state", f32, [3]),
    ]
    body = graph(turn, inputs, "goes_on next seen", six=np.int64(6))
    nodes = [node("Floor", "x", "step"), node("Loop", "ten yes x", "last all", body=body)]
    constants = {"x": floats(3), "ten": np.int64(10), "yes": np.True_}
    return model(graph(nodes, [], "last all", **constants))


@pytest.mark.parametrize("made", [encoder(), with_control_flow()], ids=["encoder", "loop"])
def test_node_by_node_gives_the_bits_of_a_whole_run_and_lets_go_of_old_values(engine, made):
    made, options = Model(Path(), made), onnxruntime.SessionOptions()
    inputs, given = inputs_for(made, [], {}, 0).arrays, []
    runtime = Runtime(*engine.started(references_named(["onnxruntime"])))
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL

    class Visitor:
        most_held = 0

        def leave(self, node, reason): ...

        def run(self, node, values, constants, used):
            self.most_held = max(self.most_held, sum(x() is not None for x in given))
            outputs = runtime.run(made, node, values, constants)
            given.extend(map(weakref.ref, outputs))
            return outputs

    ours = Walk(made, visitor := Visitor()).through(made.proto.graph, inputs, {})
    theirs = onnxruntime.InferenceSession(made.proto.SerializeToString(), options).run(None, inputs)

    assert [(x.shape, x.tobytes()) for x in ours] == [(x.shape, x.tobytes()) for x in theirs]
    assert visitor.most_held < len(given) / 2


def test_the_turns_of_a_loop_are_sampled(engine):
    sampled, every = (judged(engine, with_control_flow(), every_call=x) for x in (False, True))

    assert (calls_in(sampled)["Add"], calls_in(sampled)["Neg"]) == ((6, 3), (4, 3))
    assert (calls_in(every)["Add"], calls_in(every)["Abs"]) == ((6, 6), (10, 10))
    assert {op for _, op, _ in every.runtime.unjudged} == {"If", "Loop"}


def test_an_endless_loop_is_stopped(engine, monkeypatch):
    monkeypatch.setenv("XREF_MAX_GRAPH_STEPS", "5")

    with pytest.raises(XrefError, match="a loop takes over 5 turns"):
        judged(engine, with_control_flow())


def test_what_is_not_judged_is_named_and_the_nodes_after_it_are_judged(engine):
    pair = [declared(name, f32, [2]) for name in ("total", "row")]
    body = graph([node("Sum", "total row shift", "next")], pair, "next")
    nodes = [
        node("RandomNormalLike", "x", "noise"),
        node("Scan", "shift noise", "sum", body=body, num_scan_inputs=1),
        node("Cast", "sum", "text", to=onnx.TensorProto.STRING),
        node("Cast", "text", "number", to=onnx.TensorProto.FLOAT),
        node("Neg", "number", "y"),
    ]

    result = judged(engine, model(graph(nodes, [], "y", x=floats(3, 2), shift=floats(2)))).runtime

    assert (result.calls, result.judged) == (6, 1)
    assert {op: why for _, op, why in result.unjudged} == {
        "RandomNormalLike": "it is random",
        "Scan": "xref has no operator for it",
        "Sum": "it lies inside Scan, which runs as a whole",
        "Cast": "xref has no dtype string",
    }


def test_sequences_pass_from_node_to_node_even_in_an_unsorted_graph(engine):
    nodes = [
        node("SplitToSequence", "x", "rows", keepdims=0),
        node("SequenceAt", "rows one", "row"),
        node("SequenceErase", "rows one", "fewer"),
        node("SequenceInsert", "fewer row", "again"),
        node("SequenceLength", "again", "count"),
        node("ConcatFromSequence", "again", "y", axis=1, new_axis=1),
        node("SequenceConstruct", "y x", "both"),
    ]
    made = model(graph(nodes[::-1], [], "both count", x=floats(3, 2), one=np.int64(1)))

    result = judged(engine, made).runtime

    assert (result.calls, result.judged, result.findings) == (7, 7, [])


def test_a_sequence_that_lacks_a_tensor_is_wrong(engine, monkeypatch):
    run = Runtime.run
    monkeypatch.setattr(Runtime, "run", lambda *arguments: [run(*arguments)[0][:-1]])
    made = model(graph([node("SplitToSequence", "x", "rows")], [], "rows", x=floats(3, 2)))

    assert [x.kind for x in judged(engine, made).runtime.findings] == ["output_count"]


def test_a_function_is_judged_by_its_nodes_and_external_data_is_read(engine, tmp_path):
    steps = [node("MatMul", "a b", "c"), node("Relu", "c", "d")]
    opsets = [onnx.helper.make_opsetid("", 17)]
    dense = onnx.helper.make_function("local", "Dense", ["a", "b"], ["d"], steps, opsets)
    outer = graph(
        [node("local.Dense", "x w", "y")], [declared("x", f32, [2, 32])], "y", w=floats(32, 32)
    )
    path = tmp_path / "model.onnx"
    onnx.save(model(outer, functions=[dense]), path, save_as_external_data=True, location="weights")

    assert calls_in(judged(engine, path)) == {"MatMul": (1, 1), "Relu": (1, 1)}
    (tmp_path / "weights").unlink()
    with pytest.raises(XrefError, match=r"tensor w: .*weights"):
        judged(engine, path)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Neg", "y", "y")], "depends on itself"),
        ([node("Neg", "absent", "y")], "reads absent, which nothing gives"),
        ([node("If", "", "y")], "is malformed"),
    ],
)
def test_a_malformed_graph_is_refused(engine, nodes, message):
    with pytest.raises(XrefError, match=message):
        judged(engine, model(graph(nodes, [], "y")))


def test_a_module_comes_from_metadata_or_a_name():
    exported = node("Add", "a b", "c", "node_add")
    exported.metadata_props.add(
        key="pkg.torch.onnx.name_scopes", value="['', 'h', 'h.0.mlp', 'add']"
    )
    named = {
        "/layer1/layer1.0/conv1/Conv": "layer1.0.conv1",
        "/encoder/layer.0/attention/self/MatMul": "encoder.layer.0.attention.self",
        "model/dense/MatMul;model/dense/BiasAdd": "model.dense",
        "/mlp/act/Mul/GeluFusion/": "mlp.act",
        "Conv_12": "",
    }

    assert module_of(exported) == "h.0.mlp"
    assert module_of(node("Gelu", "a", "/mlp/act/Mul_output_0", "Gelu_3")) == "mlp.act"
    assert {name: module_of(node("Conv", "a", "b", name)) for name in named} == named


def test_seeded_inputs_suit_an_encoder():
    made = Model(Path(), encoder())

    ids, mask = inputs_for(made, [], {"length": 400}, 0).arrays.values()

    assert (ids.min(), ids.max()) == (0, 49)
    assert mask.tolist() == [[1] * 300 + [0] * 100]
    assert (inputs_for(made, [], {"length": 400}, 1).arrays["input_ids"] != ids).any()


def test_seeded_inputs_suit_a_decoder_with_a_cache():
    inputs = [
        declared("attention_mask", np.int64, ["batch_size", "past_sequence_length + 1"]),
        declared("position_ids", np.int64, ["batch_size", "sequence_length"]),
        declared("past_key_values.0.key", f32, ["batch_size", 2, "past_sequence_length", 4]),
        declared("image", f32, [None, "num_channels", "height", None]),
    ]
    made = Model(Path(), model(graph([], inputs, "")))

    sizes = {"sequence_length": 3, "past_sequence_length": 2, "image:3": 5}
    mask, positions, past, image = inputs_for(made, [], sizes, 0).arrays.values()

    assert (mask.tolist(), positions.tolist()) == ([[1] * 5], [[2, 3, 4]])
    assert (past.shape, image.shape) == ((1, 2, 2, 4), (1, 3, 224, 5))


@pytest.mark.parametrize(
    "given",
    ["input_ids=ids.npy", "all.npz", "input_0.pb", "input_ids=7,8,9", " input_ids=[7, 8, 9]"],
)
def test_a_given_input_sets_the_sizes_of_the_seeded_ones(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = np.array([[7, 8, 9]], np.int32)
    np.save("ids.npy", ids)
    np.savez("all.npz", input_ids=ids)
    onnx.save_tensor(onnx.numpy_helper.from_array(ids, "input_ids"), "input_0.pb")

    inputs = inputs_for(Model(Path(), encoder()), [given], {}, 0)

    assert (inputs.arrays["input_ids"].dtype, inputs.arrays["input_ids"].tolist()) == (
        np.int64,
        [[7, 8, 9]],
    )
    assert (inputs.arrays["attention_mask"].shape, inputs.seeded, inputs.defaulted) == (
        (1, 3),
        ["attention_mask"],
        [],
    )
