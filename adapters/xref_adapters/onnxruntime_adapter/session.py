"""Runs one ONNX node as a model of its own. Tensors are NumPy arrays."""

import ctypes
import os
from collections.abc import Container, Mapping
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime

from xref.adapter import Compute, Route, need
from xref_adapters.common.attributes import is_whole, number
from xref_adapters.common.wrappers import native_if, renaming

OPSET = 23
_OPSET_OF_E8M0 = 24
_IR_VERSIONS = {OPSET: 11, _OPSET_OF_E8M0: 12}
CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's own operators
_ONLY_FATAL_LOGS = 4  # every error is raised as well
CPU = "CPUExecutionProvider"
PROVIDERS: list[tuple[str, dict[str, Any]]] = [(CPU, {})]  # the adapter's device replaces it


def threads() -> int:
    """One unless more are asked for, as every session starts a pool of its own."""
    return int(os.environ.get("OMP_NUM_THREADS") or 1)


def element_type(dtype: Any) -> int:
    need(not str(dtype).startswith(("hifloat8", "float4_e1m2", "float6_")))
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _is_packed(dtype: Any) -> bool:
    return dtype.name in ("int4", "uint4", "float4_e2m1fn")


def options_for_a_session() -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads()
    options.log_severity_level = _ONLY_FATAL_LOGS
    return options


def session_of(model: bytes | str, options: Any) -> Any:
    return onnxruntime.InferenceSession(model, options, PROVIDERS, enable_fallback=False)


def add_inputs(
    graph: Any, arrays: Mapping[str, Any], constants: Container[str] = ()
) -> dict[str, Any]:
    """Gives those that must be fed. Only a constant can be given packed."""
    fed = {}
    for name, array in arrays.items():
        if name in constants or _is_packed(array.dtype):
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        else:
            kind = element_type(array.dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, kind, array.shape))
            fed[name] = array
    return fed


def outputs_of(session: Any, arrays: Mapping[str, Any]) -> list[Any]:
    feeds = {name: _to_value(array) for name, array in arrays.items()}
    names = [output.name for output in session.get_outputs()]
    return [*map(_to_array, session.run_with_ort_values(names, feeds))]


def _session(graph: Any, opset: int) -> Any:
    opsets = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid(CONTRIB, 1)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSIONS[opset])
    options = options_for_a_session()
    if PROVIDERS[0][0] != CPU:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return session_of(model.SerializeToString(), options)


def _to_value(array: Any) -> Any:
    if array.dtype.type.__module__ == "numpy":
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)
    bits = array.view(f"uint{8 * array.itemsize}")
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, element_type(array.dtype))


def _to_array(value: Any) -> Any:
    """From its bytes, as `numpy()` knows neither bfloat16 nor float8."""
    array = np.empty(value.shape(), onnx.helper.tensor_dtype_to_np_dtype(value.element_type()))
    if array.size and _is_packed(array.dtype):
        data = ctypes.string_at(value.data_ptr(), (array.size + 1) // 2)
        tensor = onnx.helper.make_tensor("", value.element_type(), array.shape, data, raw=True)
        return onnx.numpy_helper.to_array(tensor)
    if array.size:
        ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
    return array


def _is_rounded(attribute: Any) -> bool:
    """A model holds floating attributes in float32, so a float64 node would get another number."""
    with np.errstate(over="ignore"):
        return isinstance(attribute, float) and float(np.float32(attribute)) != attribute


def run(op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
    """The node's output, or a tuple of several. None stands for an absent input or attribute."""
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    arrays = {name: np.asarray(x, order="C") for name, x in zip(names, inputs, strict=True) if name}
    while names and not names[-1]:
        names.pop()
    results = [f"y{n}" for n in range(outputs)]
    need([] not in attributes.values())  # an empty list has no attribute type
    types = {attributes.get("to"), *(element_type(array.dtype) for array in arrays.values())}
    opset = _OPSET_OF_E8M0 if onnx.TensorProto.FLOAT8E8M0 in types else OPSET
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op_type, names, results, **attributes)],
        op_type,
        [],
        [onnx.helper.make_empty_tensor_value_info(name) for name in results],
    )
    fed = add_inputs(graph, arrays)
    found = tuple(outputs_of(_session(graph, opset), fed))
    if any(array.dtype == np.float64 for array in arrays.values()):
        # Only now, so that a node without a float64 kernel is still seen to refuse.
        need(not any(map(_is_rounded, attributes.values())))
    return found[0] if outputs == 1 else found


def node(op_type: str, **renamed: str) -> Compute:
    """The route that is one node. `renamed` gives ONNX's names for the operator's attributes."""
    return renaming(partial(run, op_type), **renamed)


def nodes(op_types: str = "", **renamed: str) -> dict[str, Compute]:
    """`op_types` lists the nodes whose name, in lower case, is the operator's."""
    spellings = {op_type.lower(): op_type for op_type in op_types.split()} | renamed
    return {op: node(op_type) for op, op_type in spellings.items()}


def ints(values: Any) -> Any:
    return None if values is None else np.array(values, np.int64)


def like(x: Any, value: float) -> Any:
    """A number as a tensor of x's dtype."""
    return np.array(number(x, value), x.dtype)


def operand(x: Any, value: float) -> Any:
    """As `like`, for arithmetic: a number that the dtype has no range for would be another one."""
    held = like(x, value)
    if not is_whole(x) and np.isfinite(value) and held.item() != value:
        limits = ml_dtypes.finfo(x.dtype)
        need(float(limits.smallest_normal) <= abs(value) <= float(limits.max))
    return held


def cast(x: Any, dtype: Any, saturate: bool | None = None, round_mode: str = "nearest") -> Any:
    # By default a float8 result saturates, which makes it another operator.
    options: dict[str, Any] = {"saturate": int(bool(saturate))} if "float8" in str(dtype) else {}
    need(options or not saturate)
    if "e8m0" in str(dtype):
        options["round_mode"] = round_mode
    return run("Cast", x, to=element_type(dtype), **options)


def on_truths(compute: Compute) -> list[Compute | Route]:
    """The routes for a node that means this operator only on bool."""
    return native_if(
        lambda *tensors, **_: all(x.dtype == bool for x in tensors),
        compute,
        "casts to bool first",
        lambda *tensors, **attrs: compute(*(cast(x, bool) for x in tensors), **attrs),
    )


def reshape(x: Any, shape: Any) -> Any:
    return run("Reshape", x, ints(shape), allowzero=1)


def moveaxis(x: Any, source: Any, destination: Any) -> Any:
    sources, places = np.atleast_1d(source), np.atleast_1d(destination)
    need(len(sources) == len(places))
    for axes in (sources, places):
        need(
            all(-x.ndim <= axis < x.ndim for axis in axes)
            and len({*axes % max(x.ndim, 1)}) == len(axes)
        )
    order = np.moveaxis(np.empty(range(x.ndim)), source, destination).shape
    return run("Transpose", x, perm=list(order) or None)
