from typing import Any

import torch

from xref.adapter import Bindings, composite


def _unique_all(x: Any) -> Any:
    values, inverse, counts = torch.unique(x, return_inverse=True, return_counts=True)
    positions = torch.arange(x.numel())
    first = torch.full_like(counts, x.numel()).scatter_reduce(0, inverse.ravel(), positions, "amin")
    return values, first, inverse, counts


BINDINGS: Bindings = {
    "unique_values": torch.unique,
    "unique_counts": lambda x: torch.unique(x, return_counts=True),
    "unique_inverse": lambda x: torch.unique(x, return_inverse=True),
    "unique_all": composite(_unique_all, "its function gives no first positions"),
    "unique_consecutive": lambda x: torch.unique_consecutive(x, True, True),
}
