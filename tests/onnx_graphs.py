"""Small ONNX models, and ways to judge them."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from xref.commands.trace.collector import Collector
from xref.commands.trace.onnx_model import judge_model
from xref.onnx.inputs import inputs_for
from xref.onnx.model import Model
from xref.onnx.runtime import Runtime
from xref.runtime.pool import references_named

RANDOM = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def declared(name, dtype, shape):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def node(kind, inputs, outputs, name=None, **attributes):
    """The inputs and outputs are names with spaces between them, and - for one that is absent."""
    domain, _, kind = kind.rpartition(".")
    inputs, outputs = ([x.strip("-") for x in names.split()] for names in (inputs, outputs))
    return helper.make_node(kind, inputs, outputs, name, domain=domain, **attributes)


def graph(nodes, inputs, outputs, **constants):
    results = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    stored = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
    return helper.make_graph(nodes, "graph", inputs, results, stored)


def model(graph, opset=17, **more):
    opsets = [helper.make_opsetid(*x) for x in [("", opset), ("com.microsoft", 1), ("local", 1)]]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, **more)


def encoder():
    """Two blocks of a transformer, named as PyTorch's exporter names them."""
    nodes = [
        node("Gather", "table input_ids", "h0", "/embeddings/Gather"),
        node("Cast", "attention_mask", "seen", "/Cast", to=onnx.TensorProto.BOOL),
        node("Constant", "", "axis", value_ints=[1]),
        node("Unsqueeze", "seen axis", "mask", "/Unsqueeze"),
    ]
    weights = {"table": floats(50, 16), "hidden": np.float32(-1e4)}
    for n in range(2):
        at = f"/layers/layers.{n}"
        weights |= {f"gamma{n}": floats(16), f"beta{n}": floats(16), f"w{n}": floats(16, 16) / 8}
        nodes += [
            node(
                "LayerNormalization",
                f"h{n} gamma{n} beta{n}",
                f"x{n}",
                f"{at}/norm/LayerNormalization",
            ),
            node("MatMul", f"x{n} w{n}", f"q{n}", f"{at}/attention/query/MatMul"),
            node("Transpose", f"x{n}", f"k{n}", f"{at}/attention/Transpose", perm=[0, 2, 1]),
            node("MatMul", f"q{n} k{n}", f"s{n}", f"{at}/attention/MatMul"),
            node("Where", f"mask s{n} hidden", f"m{n}", f"{at}/attention/Where"),
            node("Softmax", f"m{n}", f"p{n}", f"{at}/attention/Softmax"),
            node("MatMul", f"p{n} x{n}", f"a{n}", f"{at}/attention/MatMul_1"),
            node("Add", f"h{n} a{n}", f"h{n + 1}", f"{at}/Add"),
        ]
    inputs = [declared(x, np.int64, ["batch", "length"]) for x in ("input_ids", "attention_mask")]
    return model(graph(nodes, inputs, "h2", **weights))


def judged(engine, made, others=(), **options):
    """Of a model, or of the path of one, on seeded inputs."""
    made = Model.read(made) if isinstance(made, Path) else Model(Path("made.onnx"), made)
    worker, *others = engine.started(references_named(["onnxruntime", *others]))
    inputs = inputs_for(made, [], {}, 0)
    return judge_model(made, inputs, Runtime(worker), others, lambda: Collector(**options))
