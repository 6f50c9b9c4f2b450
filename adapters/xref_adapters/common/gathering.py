"""Gathers written with NumPy's subscripts."""

from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.indexing import columns, element_coordinates, need_no_booleans
from xref_adapters.common.layout import from_front


def gather_v2(x: Any, indices: Any, *, axis: int, batch_dims: int) -> Any:
    axis = from_front(axis, x.ndim)
    batch_dims += indices.ndim if batch_dims < 0 else 0
    need(0 <= batch_dims <= min(axis, indices.ndim))
    need(x.shape[:batch_dims] == indices.shape[:batch_dims])
    spread = indices[(slice(None),) * batch_dims + (None,) * (axis - batch_dims)]
    before = np.indices((*x.shape[:axis], *[1] * (spread.ndim - axis)), sparse=True)[:axis]
    return x[(*before, spread)]


def gather_nd(x: Any, indices: Any, *, batch_dims: int) -> Any:
    need(0 <= batch_dims < indices.ndim and x.shape[:batch_dims] == indices.shape[:batch_dims])
    batch = np.indices(tuple(indices.shape[:-1]), sparse=True)[:batch_dims]
    return x[(*batch, *columns(indices))]


def index_select(xp: Any, x: Any, index: Any, *, axis: int) -> Any:
    need(index.ndim <= 1 <= x.ndim)
    return xp.take(x, index.reshape(-1), axis)


def numpy_like(xp: Any) -> Bindings:
    def masked_select(x: Any, mask: Any) -> Any:
        x, mask = xp.broadcast_arrays(x, mask)
        return x[mask]

    def index(x: Any, indices: list[Any]) -> Any:
        need_no_booleans(indices)
        return x[tuple(indices)]

    return {
        "gather": composite(lambda x, index, *, axis: x[element_coordinates(x, index, axis)]),
        "gather_v2": composite(gather_v2),
        "gather_nd": composite(gather_nd),
        "index": index,
        "take": lambda x, indices, *, axis: xp.take(x, indices, axis),
        "take_along_axis": lambda x, indices, *, axis: xp.take_along_axis(x, indices, axis),
        "index_select": partial(index_select, xp),
        "masked_select": masked_select,
    }
