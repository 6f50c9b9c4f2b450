from typing import Any

import torch

from xref.adapter import Bindings, need


def _cumulative_sum(x: Any, *, axis: int | None, include_initial: bool) -> Any:
    need(axis is not None or x.ndim == 1)
    totals = torch.cumsum(x, axis or 0)
    if not include_initial:
        return totals
    shape = list(totals.shape)
    shape[axis or 0] = 1
    return torch.cat([totals.new_zeros(shape), totals], axis or 0)


BINDINGS: Bindings = {
    "cumulative_sum": _cumulative_sum,
}
