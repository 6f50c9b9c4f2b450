"""The forms that ONNX's own node tests lack, against the real ONNX Runtime."""

from functools import partial

import numpy as np
import pytest

from onnx_graphs import RANDOM, floats, graph, judged, model, node
from support import judge_of
from xref.onnx.nodes import NODES, case_for
from xref.onnx.runtime import Runtime
from xref.onnx.steps import NotInCatalogue

MS = "com.microsoft."
f32, u8, i8 = np.float32, np.uint8, np.int8
ints, short = partial(np.array, dtype=np.int64), partial(np.array, dtype=np.int32)


def codes(*shape, dtype=u8):
    # On some CPUs a pair of products of larger ones saturates in 16 bits.
    return RANDOM.integers(*((0, 256) if dtype is u8 else (-64, 64)), shape).astype(dtype)


def form(kind, *inputs, opset=17, outputs="y", **attributes):
    attributes = {name.removesuffix("_"): value for name, value in attributes.items()}
    return pytest.param(kind, inputs, opset, outputs, attributes, id=f"{kind}-{opset}")


X, ROW, IMAGE, FILTERS = floats(2, 5, 16), floats(16), floats(2, 4, 7, 7), floats(6, 2, 3, 3)
MASK = short([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
ANGLES = np.cos(floats(12, 8)), np.sin(floats(12, 8))
Q = f32(0.02), u8(120)
FORMS = [
    form("Softmax", X, opset=11),
    form("LogSoftmax", X, opset=12, axis=2),
    form("Squeeze", X[:1], opset=11, axes=[0]),
    form("Unsqueeze", X, opset=11, axes=[0, -1]),
    form("Split", X, opset=11, outputs="y z", axis=1, split=[2, 3]),
    form("Split", X, opset=13, outputs="y z", axis=2),
    form("ReduceMean", X, opset=11, axes=[-1]),
    form("ReduceSum", codes(3, 4).astype(np.int32), opset=11, axes=[0]),
    form("Clip", X, opset=10, min=-0.5),
    form("Pad", X, opset=10, pads=[0, 1, 0, 0, 0, 2], value=3.0),
    form("Slice", X, opset=9, starts=[1], ends=[2**62], axes=[2]),
    form("Slice", X, ints([-99]), ints([-(2**62)]), ints([1]), ints([-1])),
    form("TopK", X, opset=9, outputs="y z", k=3),
    form("Dropout", X, opset=10, ratio=0.5),
    form("Upsample", IMAGE, f32([1, 1, 2, 2]), opset=9),
    form("Resize", IMAGE, f32([1, 1, 2, 3]), opset=10),
    form("Resize", IMAGE, f32([]), f32([1, 1, 2, 2]), opset=11),
    form(
        "Resize",
        X,
        None,
        None,
        ints([2, 5, 23]),
        mode="linear",
        coordinate_transformation_mode="pytorch_half_pixel",
    ),
    form("Resize", codes(1, 2, 3, 3), None, f32([1, 1, 2, 2])),
    form("MaxPool", IMAGE, outputs="y z", kernel_shape=[2, 2]),
    form("MaxPool", IMAGE, kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER"),
    form("AveragePool", IMAGE, kernel_shape=[2, 2], pads=[0, 0, 1, 1]),
    form("ConvTranspose", IMAGE, floats(4, 3, 3, 3), strides=[2, 2], pads=[0, 1, 1, 2]),
    form("BatchNormalization", X, *np.abs(floats(4, 5)), opset=9),
    form("Pow", np.abs(X), ints(3)),
    form("Softplus", 9 * X),
    form("LayerNormalization", X.astype(np.float16), ROW.astype(np.float16), outputs="y z w"),
    form("SimplifiedLayerNormalization", X, ROW, epsilon=1e-6),
    form(
        "LSTM",
        X,
        floats(2, 12, 16) / 8,
        floats(2, 12, 3) / 8,
        floats(2, 24),
        outputs="y z w",
        hidden_size=3,
        direction="bidirectional",
    ),
    form(
        "ConvInteger",
        codes(2, 4, 7, 7),
        codes(6, 2, 3, 3),
        u8(9),
        u8(130),
        group=2,
        pads=[1, 0, 1, 2],
        strides=[2, 1],
        dilations=[1, 2],
    ),
    form(
        "QLinearConv",
        codes(2, 4, 7, 7),
        *Q,
        codes(6, 4, 3, 3, dtype=i8),
        np.abs(floats(6)) / 300,
        np.zeros(6, i8),
        *Q,
        codes(6).astype(np.int32),
    ),
    form(MS + "Gelu", X / 2),
    form(MS + "BiasGelu", X / 2, ROW / 2),
    form(MS + "FastGelu", X / 2, ROW / 2),
    form(MS + "QuickGelu", X),
    form(MS + "FusedMatMul", X, X, alpha=0.25, transB=1),
    form(MS + "FusedMatMul", X.swapaxes(0, 1), X.swapaxes(1, 2), transBatchA=1),
    form(
        MS + "FusedGemm",
        X[0],
        floats(3, 16),
        floats(3),
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.2,
    ),
    form(
        MS + "FusedConv",
        IMAGE,
        FILTERS,
        floats(6),
        group=2,
        activation="Clip",
        activation_params=[0.0, 6.0],
    ),
    form(MS + "SkipLayerNormalization", X, X[::-1], ROW, ROW, ROW, outputs="y - - z"),
    form(MS + "SkipSimplifiedLayerNormalization", X, X[::-1], ROW, outputs="y - - z", epsilon=1e-5),
    form(
        MS + "EmbedLayerNormalization",
        7 * MASK,
        1 - MASK,
        *floats(3, 9, 16),
        ROW,
        ROW,
        MASK,
        outputs="y z",
    ),
    form(MS + "Attention", X, floats(16, 48) / 4, floats(48), MASK, num_heads=2),
    form(
        MS + "Attention",
        X,
        floats(16, 48) / 4,
        floats(48),
        short([8, 7]),
        floats(2, 2, 2, 3, 8),
        outputs="y z",
        num_heads=2,
        unidirectional=1,
    ),
    form(
        MS + "MultiHeadAttention", X, X[::-1], X, floats(48), MASK, floats(1, 2, 5, 5), num_heads=2
    ),
    form(
        MS + "MultiHeadAttention",
        X,
        X,
        X,
        None,
        None,
        None,
        *floats(2, 2, 2, 3, 8),
        outputs="y z w",
        num_heads=2,
        unidirectional=1,
    ),
    form(MS + "RotaryEmbedding", X, ints([3]), *ANGLES),
    form(
        MS + "GroupQueryAttention",
        floats(1, 5, 64),
        None,
        None,
        *floats(2, 1, 1, 3, 16),
        short([7]),
        short(8),
        *ANGLES,
        outputs="y z w",
        num_heads=2,
        kv_num_heads=1,
        do_rotary=1,
    ),
    form(
        MS + "MatMulNBits",
        floats(3, 40),
        codes(5, 3, 8),
        floats(15),
        codes(10),
        K=40,
        N=5,
        bits=4,
        block_size=16,
    ),
    form(
        MS + "MatMulNBits",
        floats(3, 32),
        codes(5, 1, 16),
        floats(5),
        K=32,
        N=5,
        bits=4,
        block_size=32,
    ),
    form(
        MS + "DynamicQuantizeMatMul",
        X,
        codes(16, 7, dtype=i8),
        floats(7),
        np.zeros(7, i8),
        floats(7),
    ),
    form(
        MS + "MatMulIntegerToFloat",
        codes(5, 16),
        codes(16, 7, dtype=i8),
        f32(0.1),
        floats(7),
        u8(3),
        np.zeros(7, i8),
        floats(7),
    ),
    form(
        MS + "QGemm",
        codes(5, 16),
        *Q,
        codes(7, 16, dtype=i8),
        f32(0.002),
        i8(0),
        short(range(7)),
        *Q,
        transB=1,
    ),
    # Half of these sums are ties.
    form(MS + "QLinearAdd", codes(9, 40), *Q, codes(40), *Q, f32(0.04), u8(7)),
    form(MS + "QLinearMul", codes(9, 40), *Q, codes(40), *Q, *Q),
    form(MS + "QLinearSigmoid", codes(9, 40), *Q, f32(1 / 256), u8(0)),
    form(MS + "QLinearGlobalAveragePool", codes(2, 9, 2, 2), *Q, *Q),
    form(MS + "QLinearAveragePool", codes(2, 3, 7, 7), *Q, *Q, kernel_shape=[2, 2]),
    form(MS + "QLinearConcat", *Q, codes(9, 4), *Q, codes(9, 3), f32(0.01), u8(3), axis=1),
    form(MS + "QLinearLeakyRelu", codes(9, 40), *Q, *Q, alpha=0.1),
    form(MS + "QLinearSoftmax", codes(30, 5), *Q, f32(1 / 256), u8(0), opset_=13),
    form(MS + "QuantizeLinear", X, *Q),
    form(MS + "DequantizeLinear", codes(9, 4), *Q),
]


def model_of(kind, inputs, opset, outputs, attributes):
    given = {f"x{n}": x for n, x in enumerate(inputs) if x is not None}
    names = " ".join("-" if x is None else f"x{n}" for n, x in enumerate(inputs))
    one = node(kind, names, outputs, **attributes)
    return model(graph([one], [], outputs.replace("-", ""), **given), opset)


@pytest.mark.parametrize(("kind", "inputs", "opset", "outputs", "attributes"), FORMS)
def test_a_node_passes_but_not_with_its_last_output_off(
    engine, monkeypatch, kind, inputs, opset, outputs, attributes
):
    made, run = model_of(kind, inputs, opset, outputs, attributes), Runtime.run

    def off(*arguments):
        *others, last = run(*arguments)
        return [*others, last * last.dtype.type(1.01) if last.dtype.kind == "f" else last ^ 2]

    sound = judged(engine, made).runtime
    monkeypatch.setattr(Runtime, "run", off)
    faulty = judged(engine, made).runtime

    assert (sound.judged, sound.unjudged, sound.findings) == (1, {}, [])
    assert [finding.status for finding in faulty.findings] == ["wrong"]


def test_each_of_onnx_runtimes_own_nodes_is_tried():
    assert {name for name in NODES if name.startswith(MS)} <= {each.values[0] for each in FORMS}


@pytest.mark.parametrize(("code", "status"), [(5, "ok"), (6, "ok"), (None, "wrong")])
def test_a_hidden_code_at_a_tie_may_go_either_way_and_excuses_only_its_row(code, status):
    steps, b = RANDOM.integers(-100, 156, (4, 30)).astype(f32), codes(30, 200, dtype=i8)
    steps[0, :2], steps[1, 0] = (-100, 155), 5.5
    found = case_for(MS + "DynamicQuantizeMatMul", 1, [steps / 8, b, f32(0.5)], {}, ["y"])

    steps[1, 0] = code or 6
    steps[2, 0] += code is None

    assert judge_of(found.case).verdict(found.answer([steps @ b / 16])).status == status


@pytest.mark.parametrize(
    ("kind", "inputs", "attributes", "reason"),
    [
        ("RandomNormalLike", [X], {}, "it is random"),
        ("Dropout", [X, f32(0.5), np.True_], {}, "it is random"),
        ("ReduceMean", [ints([1, 2])], {}, "how it rounds to an integer"),
        ("Transpose", [X], {"order": 1}, "does not know its attribute order"),
        ("Relu", [X], {"slope": 0.1}, "slope"),
        ("Equal", [np.array(["a"], object)] * 2, {}, "no dtype string"),
        (
            MS + "MatMulNBits",
            [X, X, X],
            {"K": 1, "N": 1, "block_size": 1, "accuracy_level": 4},
            "round",
        ),
    ],
)
def test_what_has_no_exact_answer_is_declined(kind, inputs, attributes, reason):
    with pytest.raises(NotInCatalogue, match=reason):
        case_for(kind, 17, inputs, attributes, ["y"])
