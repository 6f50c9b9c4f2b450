from typing import Any

import torch

from xref.adapter import Bindings, composite, need
from xref_adapters.common.gathering import SUBSCRIPTS
from xref_adapters.common.layout import from_front


def _take(x: Any, indices: Any, *, axis: int | None) -> Any:
    need(axis is None)
    return torch.take(x, indices.long())


def _subscripted(x: Any, indices: Any, *, axis: int | None) -> Any:
    if axis is None:
        return x.flatten()[indices.long()]
    return x[(slice(None),) * from_front(axis, x.ndim) + (indices.long(),)]


BINDINGS: Bindings = {
    **SUBSCRIPTS,
    "take": [_take, composite(_subscripted, "its take has no axis")],
    "take_along_axis": lambda x, indices, *, axis: torch.take_along_dim(x, indices.long(), axis),
    "gather": lambda x, index, *, axis: torch.gather(x, axis, index),
    "index_select": lambda x, index, *, axis: torch.index_select(x, axis, index),
    "masked_select": torch.masked_select,
}
