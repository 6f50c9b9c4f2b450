from typing import Any

import torch

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.scan import differences, running_total
from xref_adapters.torch_adapter.casting import dtype_named


def _from(identity: int, scan: Compute) -> Compute:
    def standard(x: Any, *, axis: int | None, dtype: Any, include_initial: bool) -> Any:
        need(axis is not None or x.ndim == 1)
        totals = scan(x, axis or 0, dtype=dtype)
        if not include_initial:
            return totals
        need(x.ndim)
        shape = list(totals.shape)
        shape[axis or 0] = 1
        return torch.cat([totals.new_full(shape, identity), totals], axis or 0)

    return standard


BINDINGS: Bindings = {
    "cumulative_sum": running_total(torch, _from(0, torch.cumsum), dtype_named, own_initial=False),
    "cumulative_prod": running_total(
        torch, _from(1, torch.cumprod), dtype_named, own_initial=False
    ),
    "cummax": lambda x, *, axis: torch.cummax(x, axis),
    "cummin": lambda x, *, axis: torch.cummin(x, axis),
    "diff": differences(torch.diff),
}
