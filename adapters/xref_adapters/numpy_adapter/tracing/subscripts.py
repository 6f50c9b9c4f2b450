"""Reading and writing by subscript."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from xref.base.arrays import dtype_of
from xref.base.graph import Symbol, leaves
from xref_adapters.common.tracing import Unsupported
from xref_adapters.numpy_adapter.tracing.stand_in import StandIn, is_traced, real
from xref_adapters.numpy_adapter.tracing.step import NumpyStep, Partition

if TYPE_CHECKING:
    from xref_adapters.numpy_adapter.tracing.trace import NumpyTrace

_REDUCTIONS = {
    "add": "sum",
    "subtract": "sum",
    "multiply": "prod",
    "maximum": "amax",
    "minimum": "amin",
}


def items_of(key: Any) -> tuple[Any, ...]:
    return real(key) if isinstance(key, tuple) else (real(key),)


def _varies(tree: Any) -> bool:
    return any(is_traced(x) and not x.storage.is_constant for x in leaves(tree))


def is_basic(x: Any, key: Any) -> bool:
    """Whether it picks a view, or one element, of an array that has been written to."""
    if not (is_traced(x) and x.storage.writes and isinstance(x.value, np.ndarray)):
        return False
    kinds = (int, np.integer, slice, type(None), type(...))
    is_simple = all(isinstance(n, kinds) and type(n) is not bool for n in items_of(key))
    return is_simple and not _varies(key) and not x.is_complex_part


def _is_mask(item: Any) -> bool:
    return isinstance(item, list | tuple | np.ndarray | np.generic | bool) and (
        np.asarray(real(item)).dtype == bool
    )


def _picked(step: NumpyStep, x: Symbol, key: Any) -> Symbol:
    items: list[Any] = []
    for item in key if isinstance(key, tuple) else (key,):
        if item is None or item is ... or isinstance(item, slice):
            items.append(item)
        elif _is_mask(item):
            if not np.ndim(real(item)):
                raise Unsupported("with a mask of rank 0")
            step.open_size(*leaves(item))
            items += step.graph.nonzero(step.tensor(item), int(np.count_nonzero(real(item))))
        elif np.ndim(real(item)) or _varies(item) or isinstance(item, np.ndarray):
            items.append(step.index(item))
        else:
            items.append(operator.index(item))
    return step.graph.subscript(x, items)


def subscript(step: NumpyStep, x: Any, key: Any) -> Symbol:
    if not isinstance(key, tuple) and _is_mask(key) and np.shape(real(key)) == x.shape:
        step.open_size(*leaves(key))
        return step.emit("masked_select", step.tensor(x), step.tensor(key))
    if is_traced(x) and any(
        n is not None and n is not ... and not _is_all(n) for n in items_of(key)
    ):
        step.trace.read_size(x)  # the nodes will hold positions that follow from it
    tensor = step.tensor(x)
    partition = step.trace.partitions.get(tensor)
    return (partition and _top_k(step, partition, key)) or _picked(step, tensor, key)


def _is_all(item: Any) -> bool:
    return isinstance(item, slice) and item == slice(None)


def _top_k(step: NumpyStep, partition: Partition, key: Any) -> Symbol | None:
    """For a key that takes one side of a partition, whose elements may come in any order."""
    x, axis, kth, gives_indices = partition
    size = x.shape[axis]
    pieces = [item for item in items_of(key) if item is not ... and not _is_all(item)]
    if len(pieces) != 1 or not isinstance(pieces[0], slice) or step.shape[axis] == size:
        return None
    kept = range(size)[pieces[0]]
    is_largest = kept in (range(kth, size), range(kth + 1, size))
    if not kept or not (is_largest or kept in (range(kth), range(kth + 1))):
        return None
    attrs = {"k": len(kept), "axis": axis, "largest": is_largest, "sorted": False}
    results = [(step.shape, x.dtype), (step.shape, "int64")]
    chosen = step.graph.call("topk", [x], attrs, *results)[gives_indices]
    return step.emit("flip", chosen, axis=axis) if is_largest else chosen


def _places(step: NumpyStep, x: StandIn, key: Any) -> Symbol:
    everywhere = step.graph.reshape(step.graph.arange(x.value.size), x.value.shape)
    return _picked(step, everywhere, key)


def _writing(trace: NumpyTrace, x: Any) -> NumpyStep:
    if not is_traced(x):
        raise trace.refusal("a write to a plain array", "xref did not see it being made")
    if why := x.storage.why_read_only or (x.is_complex_part and "it is part of a complex array"):
        raise trace.refusal("a write to an array", why)
    trace.read_size(x)
    return NumpyStep(trace, [x.value])


def assign(trace: NumpyTrace, x: Any, key: Any, values: Any, mask: Any = True) -> None:
    """`x[key] = values`. A mask, as a ufunc's `where`, goes with the key `...`."""
    step, graph = _writing(trace, x), trace.graph
    shape = np.shape(x.value[real(key)])
    np.empty(shape, x.dtype)[...] = real(values)  # NumPy's own error, if the values do not fit
    operand, items = step.operand(values), items_of(key)
    is_whole_mask = len(items) == 1 and _is_mask(items[0]) and np.shape(items[0]) == x.value.shape
    place: tuple[Any, ...] = (...,)

    if mask is not True:
        written = graph.where(step.tensor(mask), operand, x.symbol, step.dtype)
    elif is_whole_mask and np.size(real(values)) == 1 and not getattr(values, "has_open_size", 0):
        one = graph.reshape(graph.tensor(operand, step.dtype), ())
        chosen = step.tensor(key[0] if isinstance(key, tuple) else key)
        written = graph.where(chosen, one, x.symbol, step.dtype)
    elif _varies(key):
        places = _places(step, x, key)
        written = graph.scatter(x.symbol, places, graph.tensor(operand, step.dtype), None)
    else:
        written = graph.broadcast(graph.tensor(operand, step.dtype, shape), shape)
        place = items
    x.storage.write(x.value, place, written)
    x.storage.is_constant &= not _varies((key, values, mask))
    if mask is True:
        x.value[real(key)] = real(values)
    else:
        np.copyto(x.value, real(values), "unsafe", real(mask))


def at(trace: NumpyTrace, method: Any, x: Any, key: Any, values: Any = None) -> None:
    """`ufunc.at`, in which repeated indices accumulate."""
    name = method.__self__.__name__
    step = _writing(trace, x)
    if name not in _REDUCTIONS or step.dtype == "bool":
        raise trace.refusal(f"{name}.at")
    dtype = dtype_of(method.__self__(x.value.ravel()[:0], np.asarray(real(values)).ravel()[:0]))
    dtype = dtype if isinstance(values, np.ndarray) else step.dtype
    updates = step.tensor(values, dtype)
    if name == "subtract":
        updates = trace.graph.elementwise("negative", [updates], dtype)
    start, places = step.tensor(x, dtype), _places(step, x, key)
    written = trace.graph.scatter(start, places, updates, _REDUCTIONS[name])
    x.storage.write(x.value, (...,), trace.graph.cast(written, step.dtype))
    x.storage.is_constant &= not _varies((key, values))
    method(x.value, real(key), real(values))
