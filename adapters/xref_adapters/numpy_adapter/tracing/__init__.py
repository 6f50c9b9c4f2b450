"""NumPy functions, traced by running them on stand-ins that record each step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.base.graph import Recording, Tracer, leaves
from xref_adapters.common.tracing import Builder, is_floating, map_arguments, name_of
from xref_adapters.numpy_adapter.tracing.interception import intercepted
from xref_adapters.numpy_adapter.tracing.trace import NumpyTrace


def _trace(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Recording:
    trace = NumpyTrace(Builder(name_of(function)))
    args, kwargs = map_arguments(trace.argument, function, args, kwargs)
    with trace.running(), np.errstate(all="ignore"), intercepted(function, trace) as traced:
        returned = traced(*args, **kwargs)
        outputs = [trace.output(x) for x in leaves(returned) if x is not None]
    floating = [x for x in trace.arguments if is_floating(x.dtype)]
    return trace.graph.finish(outputs, len(trace.arguments), floating)


def _run(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Array]:
    def copied(name: str, x: Any) -> Any:
        return _strided_copy(x, "cpu") if isinstance(x, np.ndarray) else x

    args, kwargs = map_arguments(copied, function, args, kwargs)
    with np.errstate(all="ignore"):
        return [np.array(x) for x in leaves(function(*args, **kwargs)) if x is not None]


def _strided_copy(array: Array, device: str) -> Array:
    if not array.size:
        return np.copy(array, order="C")
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    owner = array.base if isinstance(array.base, np.ndarray) else array
    offset = max(array.ctypes.data - owner.ctypes.data, -sum(min(n, 0) for n in reaches))
    memory = np.zeros(offset + sum(max(n, 0) for n in reaches) + array.itemsize, np.uint8)
    copy: Array = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
    copy[...] = array
    return copy


tracer = Tracer(
    owns=lambda x: isinstance(x, np.ndarray),
    trace=_trace,
    to_tensor=_strided_copy,
    to_array=np.asarray,
    run=_run,
)
