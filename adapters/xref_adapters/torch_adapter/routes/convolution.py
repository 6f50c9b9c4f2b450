from typing import Any

import torch
import torch.nn.functional as F

from xref.adapter import Bindings, Compute
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.windows import in_layout


def _with_pairs(function: Compute) -> Compute:
    """Unlike its convolutions, these do not repeat a list of one value."""

    def route(x: Any, **geometry: Any) -> Any:
        return function(x, **{name: per_axis(value, 2) for name, value in geometry.items()})

    return route


BINDINGS: Bindings = {
    **{
        name: in_layout(torch, rank, getattr(F, name), needs_batch=False)
        for rank in (1, 2, 3)
        for name in (f"conv{rank}d", f"conv_transpose{rank}d")
    },
    "unfold": _with_pairs(F.unfold),
    "fold": _with_pairs(F.fold),
}
