"""The rules for reducing, sorting and searching."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from xref.base.graph import Symbol
from xref_adapters.common.tracing import Unsupported, is_inexact
from xref_adapters.numpy_adapter.tracing.stand_in import is_traced, real
from xref_adapters.numpy_adapter.tracing.step import NumpyStep, Partition, Rule, each, only, plain

# For each reduction: what joins its `initial` to it, and the value that changes nothing.
_JOINED_BY = {
    "sum": ("add", 0),
    "prod": ("multiply", 1),
    "max": ("maximum", -math.inf),
    "min": ("minimum", math.inf),
    "all": ("logical_and", True),
    "any": ("logical_or", False),
}


# Reductions


def _axes(axis: Any, keepdims: Any) -> dict[str, Any]:
    return {"axis": plain(axis), "keepdims": bool(keepdims)}


def reduction(
    op: str,
    step: NumpyStep,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Symbol:
    graph, x = step.graph, step.cast(a)
    if not is_inexact(x.dtype):
        op = op.removeprefix("nan")
        if op == "mean":
            raise Unsupported("in an integer dtype")
    if op not in _JOINED_BY and (initial is not None or where is not True):
        raise Unsupported("with initial or where")
    if where is not True:
        neutral = step.operand(initial) if op in ("max", "min") else _JOINED_BY[op][1]
        x = graph.where(step.tensor(where), x, neutral, x.dtype)
    if initial is not None and 0 in x.shape:
        return graph.broadcast(step.cast(initial), step.shape)
    op = {"sum": "any", "prod": "all"}.get(op, op) if x.dtype == "bool" else op
    x = x if plain(axis) == [] else step.emit(op, x, **_axes(axis, keepdims))
    if initial is None or (not is_traced(initial) and initial == _JOINED_BY[op][1]):
        return x
    return graph.elementwise(_JOINED_BY[op][0], [x, step.operand(initial)], x.dtype)


def _spread(
    op: str,
    step: NumpyStep,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    correction: Any = None,
) -> Symbol:
    x = step.tensor(a) if np.iscomplexobj(real(a)) else step.cast(a)
    correction = ddof if correction is None else correction
    return step.emit(op, x, **_axes(axis, keepdims), correction=correction)


def _uncast(op: str, step: NumpyStep, a: Any, axis: Any = None, *, keepdims: Any = False) -> Symbol:
    x = step.tensor(a)
    x = step.graph.cast(x, "uint8") if x.dtype == "bool" and "arg" in op else x
    return step.emit(op, x, **_axes(axis, keepdims))


def _quantile(
    op: str,
    scale: int,
    step: NumpyStep,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: Any = False,
) -> Symbol:
    only("method", method, "linear", "lower", "higher", "nearest", "midpoint")
    x = step.cast(a) if is_inexact(step.dtype) else step.tensor(a, "float64")
    shape = step.shape[np.ndim(plain(q)) :]
    attrs = {**_axes(axis, keepdims), "interpolation": method}
    parts = [
        step.graph.op(op, [x], shape, x.dtype, q=one / scale, **attrs)
        for one in np.ravel(plain(q)).tolist()
    ]
    return step.graph.concat([*map(step.graph.flatten, parts)], 0) if parts[1:] else parts[0]


def _median(op: str, step: NumpyStep, a: Any, axis: Any = None, *, keepdims: Any = False) -> Symbol:
    return _quantile(op, 1, step, a, 0.5, axis, keepdims=keepdims)


def _scan(
    op: str, step: NumpyStep, a: Any, axis: Any = None, dtype: Any = None, **flags: Any
) -> Symbol:
    x = step.graph.flatten(step.cast(a)) if axis is None else step.cast(a)
    return step.emit(op, x, axis=axis or 0, **flags)


def _softmax(op: str, step: NumpyStep, x: Any, axis: Any = None) -> Symbol:
    if isinstance(axis, tuple):
        raise Unsupported("over several axes")
    tensor = step.graph.flatten(step.cast(x)) if axis is None else step.cast(x)
    return step.graph.op(op, [tensor], tensor.shape, step.dtype, axis=plain(axis or 0))


def _logsumexp(step: NumpyStep, a: Any, axis: Any = None, *, keepdims: Any = False) -> Symbol:
    return reduction("logsumexp", step, a, axis, keepdims=keepdims)


# Sorting and searching


def _sort(
    op: str, step: NumpyStep, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None
) -> Symbol:
    x = step.graph.flatten(step.tensor(a)) if axis is None else step.tensor(a)
    return step.emit(op, x, axis=axis or 0, stable=bool(stable) or kind in ("stable", "mergesort"))


def _partition(op: str, step: NumpyStep, a: Any, kth: Any, axis: Any = -1) -> Symbol:
    """Sorted order is one of the partitions, and NumPy's own result is made to follow it."""
    step.results[0][...] = getattr(np, op)(real(a), plain(axis), kind="stable")
    ordered = _sort(op, step, a, axis)
    if axis is not None and np.ndim(real(kth)) == 0:
        x, axis = step.tensor(a), int(axis) % len(step.shape)
        step.trace.partitions[ordered] = Partition(x, axis, int(kth) % x.shape[axis], op != "sort")
    return ordered


def _nonzero(step: NumpyStep, a: Any) -> Sequence[Symbol]:
    step.open_size(a)
    return step.emit_all("nonzero", step.tensor(a))


def _unique(
    step: NumpyStep,
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
) -> list[Symbol]:
    step.open_size(ar)
    x, size = step.tensor(ar), step.shape
    results = [(size, step.dtype), (size, "int64"), (x.shape, "int64"), (size, "int64")]
    outputs = step.graph.call("unique_all", [x], {}, *results)
    wanted = (True, return_index, return_inverse, return_counts)
    return [output for output, is_wanted in zip(outputs, wanted, strict=True) if is_wanted]


def _in_common(step: NumpyStep, *arrays: Any) -> list[Symbol]:
    dtype = np.result_type(*(np.asarray(real(x)).dtype for x in arrays)).name
    return [step.tensor(x, dtype) for x in arrays]


def _searchsorted(
    step: NumpyStep, a: Any, v: Any, side: str = "left", sorter: Any = None
) -> Symbol:
    order = None if sorter is None else step.index(sorter)
    return step.emit("searchsorted", *_in_common(step, a, v), order, side=side)


def _isin(step: NumpyStep, element: Any, test_elements: Any, *, invert: Any = False) -> Symbol:
    return step.emit("isin", *_in_common(step, element, test_elements), invert=bool(invert))


def _bincount(step: NumpyStep, x: Any, weights: Any = None, minlength: Any = 0) -> Symbol:
    step.open_size(x)
    tensor = None if weights is None else step.cast(weights)
    return step.emit("bincount", step.index(x), tensor, minlength=minlength)


def _take(
    step: NumpyStep, a: Any, indices: Any, axis: Any = None, *, mode: str = "raise"
) -> Symbol:
    x, index = step.tensor(a), step.index(indices)
    size = np.size(real(a), plain(axis))
    if mode == "wrap":
        index = step.graph.elementwise("remainder", [index, size], "int64")
    if mode == "clip":
        index = step.graph.op(
            "clip", [index, None, None], index.shape, "int64", min=0, max=size - 1
        )
    return step.emit("take", x, index, axis=axis)


def _take_along_axis(step: NumpyStep, arr: Any, indices: Any, axis: Any = -1) -> Symbol:
    x = step.graph.flatten(step.tensor(arr)) if axis is None else step.tensor(arr)
    return step.emit("take_along_axis", x, step.index(indices), axis=axis or 0)


RULES: dict[str, Rule] = {
    **each(reduction, "sum prod mean max min amax=max amin=min all any"),
    **each(reduction, "nansum nanprod nanmean nanmax nanmin"),
    **each(_spread, "var std nanvar nanstd"),
    **each(_uncast, "argmax argmin nanargmax nanargmin count_nonzero"),
    **each(_median, "median=quantile nanmedian=nanquantile"),
    **{f"{nan}quantile": partial(_quantile, f"{nan}quantile", 1) for nan in ("", "nan")},
    **{f"{nan}percentile": partial(_quantile, f"{nan}quantile", 100) for nan in ("", "nan")},
    **each(_scan, "cumsum=cumulative_sum cumprod=cumulative_prod cumulative_sum cumulative_prod"),
    **each(_softmax, "special.softmax=softmax special.log_softmax=log_softmax"),
    "special.logsumexp": _logsumexp,
    **each(_sort, "sort argsort"),
    **each(_partition, "partition=sort argpartition=argsort"),
    "nonzero": _nonzero,
    "unique": _unique,
    "searchsorted": _searchsorted,
    "isin": _isin,
    "bincount": _bincount,
    "take": _take,
    "take_along_axis": _take_along_axis,
}
