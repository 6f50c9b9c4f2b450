from typing import Any

import torch

from xref.adapter import Bindings, need
from xref_adapters.torch_adapter.casting import or_with_long_indices


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: str) -> Any:
    need(x1.ndim <= 1)  # more would ask for a search in each row
    return torch.searchsorted(x1, x2, side=side, sorter=sorter)


BINDINGS: Bindings = {
    "searchsorted": or_with_long_indices(_searchsorted, 2),
    "bucketize": torch.bucketize,
    "nonzero": lambda x: torch.nonzero(x, as_tuple=True),
    "argwhere": torch.argwhere,
    "isin": torch.isin,
    "bincount": torch.bincount,
    "histc": torch.histc,
}
