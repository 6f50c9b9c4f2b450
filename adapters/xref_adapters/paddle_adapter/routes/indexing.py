from typing import Any

import paddle

from xref.adapter import Bindings, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.naming import own


def _take(x: Any, indices: Any, *, axis: int | None) -> Any:
    need(axis is None and ((indices >= -x.size) & (indices < x.size)).all())  # it clamps others
    return paddle.take(x, indices)


def _index_select(x: Any, index: Any, *, axis: int) -> Any:
    need(index.ndim <= 1)
    return paddle.index_select(x, index.reshape([index.size]), axis)


def _scatter(x: Any, index: Any, src: Any, *, axis: int, reduce: str = "assign") -> Any:
    return paddle.put_along_axis(x, index, src, axis, reduce, broadcast=False)


BINDINGS: Bindings = {
    **own(paddle, "take_along_axis masked_select masked_scatter index_put"),
    **own(paddle, "scatter_nd scatter_nd_add"),
    "take": _take,
    "gather": lambda x, index, *, axis: paddle.take_along_axis(x, index, axis, broadcast=False),
    "index_select": _index_select,
    "gather_nd": only_with(paddle.gather_nd, batch_dims=0),
    "embedding": lambda weight, indices: paddle.nn.functional.embedding(indices, weight),
    "scatter": _scatter,
    "scatter_add": lambda *tensors, axis: _scatter(*tensors, axis=axis, reduce="add"),
    "index_add": lambda x, index, source, *, axis, alpha: paddle.index_add(
        x, index, axis, source, alpha
    ),
    "index_fill": lambda x, index, *, axis, value: paddle.index_fill(x, index, axis, value),
}
