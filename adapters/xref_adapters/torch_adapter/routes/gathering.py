from typing import Any

import torch

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.gathering import gather_nd, gather_v2
from xref_adapters.common.layout import from_front
from xref_adapters.torch_adapter.casting import (
    need_no_masks,
    or_with_long_indices,
    with_long_indices,
)


def _take(x: Any, indices: Any, *, axis: int | None) -> Any:
    need(axis is None)
    return torch.take(x, indices)


def _subscripted(x: Any, indices: Any, *, axis: int | None) -> Any:
    if axis is None:
        return x.flatten()[indices.long()]
    return x[(slice(None),) * from_front(axis, x.ndim) + (indices.long(),)]


def _index(x: Any, indices: list[Any]) -> Any:
    need_no_masks(*indices)
    return x[tuple(indices)]


_OWN: dict[str, Compute] = {
    "index": _index,
    "take_along_axis": lambda x, indices, *, axis: torch.take_along_dim(x, indices, axis),
    "gather": lambda x, index, *, axis: torch.gather(x, axis, index),
    "index_select": lambda x, index, *, axis: torch.index_select(x, axis, index),
}
BINDINGS: Bindings = {
    **{name: or_with_long_indices(own, 1) for name, own in _OWN.items()},
    "take": [_take, composite(_subscripted, "its take has no axis, and only int64 indices")],
    "gather_v2": composite(with_long_indices(gather_v2, 1)),
    "gather_nd": composite(with_long_indices(gather_nd, 1)),
    "masked_select": torch.masked_select,
}
