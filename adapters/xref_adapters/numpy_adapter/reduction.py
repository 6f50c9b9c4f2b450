"""NumPy's routes for reductions, scans, sorts and searches."""

from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.attributes import axes, from_front
from xref_adapters.common.reduction import from_argsort, numpy_like, running_extreme, running_total
from xref_adapters.common.wrappers import native_if
from xref_adapters.numpy_adapter.casting import dtype_named, like


def _mean_backward(grad: Any, x: Any, *, axis: Any, keepdims: bool) -> Any:
    need(grad.shape == np.zeros_like(x, bool).any(axes(axis), keepdims=keepdims).shape)
    if not keepdims and axis is not None:
        grad = np.expand_dims(grad, axes(axis))
    return np.broadcast_to(like(grad, grad / (x.size // max(grad.size, 1))), x.shape)


_running_max = partial(np.maximum.accumulate, axis=-1)


def _topk(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(0 <= k <= x.shape[from_front(axis, x.ndim)])
    order = np.argsort(x, axis)
    indices = np.take(np.flip(order, axis) if largest else order, np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def _sort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    ascending = np.sort(x, axis, kind="stable" if stable else None)
    return np.flip(ascending, axis) if descending else ascending


def _argsort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    order = np.argsort(np.flip(x, axis) if descending else x, axis, "stable" if stable else None)
    return x.shape[axis] - 1 - np.flip(order, axis) if descending else order


def _either_way(sort: Compute) -> list[Compute | Route]:
    return native_if(lambda x, *, descending, **_: not descending, sort, "it sorts only upwards")


BINDINGS: Bindings = {
    **numpy_like(np, dtype_named),
    "mean_backward": composite(_mean_backward, "it has no autodiff"),
    "cumulative_sum": running_total(np, lambda x, **kw: np.cumulative_sum(x, **kw), dtype_named),
    "cumulative_prod": running_total(np, lambda x, **kw: np.cumulative_prod(x, **kw), dtype_named),
    "cummax": running_extreme(np, _running_max, _running_max),
    "cummin": running_extreme(np, partial(np.minimum.accumulate, axis=-1), _running_max),
    **from_argsort(np, _argsort),
    "sort": _either_way(_sort),
    "argsort": _either_way(_argsort),
    "topk": composite(_topk),
}
