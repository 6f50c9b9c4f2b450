"""Gathers and scatters. ONNX's indices may count from the end."""

from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import Result, Translations, only, run

_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


def _from_start(indices: Array, sizes: Any) -> Array:
    return np.where(indices < 0, indices + np.asarray(sizes, indices.dtype), indices)


def _gather_elements(x: Array, index: Array, *, axis: int = 0) -> Result:
    return run("gather", x, _from_start(index, x.shape[axis]), axis=axis)


def _gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Result:
    indices = _from_start(indices, x.shape[batch_dims:][: indices.shape[-1]])
    return run("gather_nd", x, indices, batch_dims=batch_dims)


def _scatter_elements(
    x: Array, index: Array, src: Array, *, axis: int = 0, reduction: str = "none"
) -> Result:
    index = _from_start(index, x.shape[axis])
    if reduction == "none":
        return run("scatter", x, index, src, axis=axis)
    return run("scatter_reduce", x, index, src, axis=axis, reduce=_REDUCTIONS[reduction])


def _scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: str = "none") -> Result:
    only(reduction != "mean", "it takes a mean")
    indices = _from_start(indices, x.shape[: indices.shape[-1]])
    if reduction == "mul":
        only(indices.shape[-1] == 1, "it multiplies at indices of several axes")
        return run("scatter_mul", x, indices[..., 0], updates)
    return run(f"scatter_nd_{reduction.replace('none', 'update')}", x, indices, updates)


def _one_hot(indices: Array, depth: Array, values: Array, *, axis: int = -1) -> Result:
    count, (off, on) = int(depth.item()), values.tolist()
    levels = {"on_value": on + 0, "off_value": off + 0, "dtype": values.dtype.name}
    classes = _from_start(indices.astype(np.int64), count)
    return run("one_hot", classes, num_classes=count, axis=axis, **levels)


def _compress(x: Array, condition: Array, *, axis: int | None = None) -> Result:
    if axis is None:
        return run("masked_select", x.ravel()[: len(condition)], condition[: x.size])
    return run("index_select", x, np.flatnonzero(condition[: x.shape[axis]]), axis=axis)


NODES: Translations = {
    "Compress": _compress,
    "Gather": lambda x, indices, axis=0: run("take", x, indices, axis=axis),
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "OneHot": _one_hot,
    "Scatter": _scatter_elements,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
}
