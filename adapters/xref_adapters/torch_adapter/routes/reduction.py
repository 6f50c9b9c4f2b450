from typing import Any

import torch

from xref.adapter import Bindings
from xref_adapters.common.reduction import kept_shape, with_dtype
from xref_adapters.torch_adapter.casting import dtype_named
from xref_adapters.torch_adapter.reducing import along, along_one_or_all


def _count_nonzero(x: Any, *, axis: Any, keepdims: bool) -> Any:
    counts = torch.count_nonzero(x, axis)
    # For an empty list of axes it counts everything, which no reshape should hide.
    return counts.reshape(kept_shape(x, axis, True)) if keepdims and axis != [] else counts


_prod = with_dtype(torch.prod, dtype_named)

BINDINGS: Bindings = {
    "sum": with_dtype(along(torch.sum), dtype_named),
    "prod": along_one_or_all(_prod, _prod),
    "mean": along(torch.mean),
    "all": along(torch.all),
    "any": along(torch.any),
    "count_nonzero": _count_nonzero,
}
