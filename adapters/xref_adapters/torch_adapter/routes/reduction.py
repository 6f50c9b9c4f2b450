from typing import Any

import torch

from xref.adapter import Bindings
from xref_adapters.common.reduction import kept_shape, on_rows, with_dtype
from xref_adapters.torch_adapter.reducing import along, dtype_named


def _prod(x: Any, *, axis: Any, keepdims: bool, dtype: Any) -> Any:
    if isinstance(axis, int):
        return torch.prod(x, axis, keepdims, dtype=dtype)
    route = on_rows(torch, lambda rows: torch.prod(rows, 1, dtype=dtype))
    return route(x, axis=axis, keepdims=keepdims)


def _count_nonzero(x: Any, *, axis: Any, keepdims: bool) -> Any:
    counts = torch.count_nonzero(x, axis)
    # For an empty list of axes it counts everything, which no reshape should hide.
    return counts.reshape(kept_shape(x, axis, True)) if keepdims and axis != [] else counts


BINDINGS: Bindings = {
    "sum": with_dtype(along(torch.sum), dtype_named),
    "prod": with_dtype(_prod, dtype_named),
    "mean": along(torch.mean),
    "all": along(torch.all),
    "any": along(torch.any),
    "count_nonzero": _count_nonzero,
}
