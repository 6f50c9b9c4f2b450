"""Paddle's routes for gathers, scatters and segment reductions."""

from typing import Any

import paddle

from xref.adapter import Bindings, need
from xref_adapters.common.attributes import from_front
from xref_adapters.common.wrappers import only_with, own


def _from_the_front(index: Any) -> Any:
    """Paddle counts a negative index from the end, which these operators do not."""
    need((index.numpy() >= 0).all())
    return index


def _index_select(x: Any, index: Any, *, axis: int) -> Any:
    need(index.ndim <= 1)
    return paddle.index_select(x, _from_the_front(index).reshape([index.size]), axis)


def _take(x: Any, indices: Any, *, axis: int | None) -> Any:
    if axis is None:
        return paddle.take(x, indices)
    return x[(*[slice(None)] * from_front(axis, x.ndim), indices)]


def _scatter(x: Any, index: Any, src: Any, *, axis: int, reduce: str = "assign") -> Any:
    return paddle.put_along_axis(x, _from_the_front(index), src, axis, reduce, broadcast=False)


BINDINGS: Bindings = {
    **own(paddle, "take_along_axis masked_select masked_scatter index_put"),
    "scatter_nd": lambda indices, updates, *, shape: paddle.scatter_nd(
        _from_the_front(indices), updates, shape
    ),
    "scatter_nd_add": lambda x, indices, updates: paddle.scatter_nd_add(
        x, _from_the_front(indices), updates
    ),
    "take": _take,
    "index": lambda x, indices: x[tuple(indices)],
    "gather": lambda x, index, *, axis: paddle.take_along_axis(
        x, _from_the_front(index), axis, broadcast=False
    ),
    "index_select": _index_select,
    "gather_nd": only_with(paddle.gather_nd, batch_dims=0),
    "scatter": _scatter,
    "scatter_add": lambda *tensors, axis: _scatter(*tensors, axis=axis, reduce="add"),
    "index_add": lambda x, index, source, *, axis, alpha: paddle.index_add(
        x, _from_the_front(index), axis, source, alpha
    ),
    "index_fill": lambda x, index, *, axis, value: paddle.index_fill(x, index, axis, value),
}
