import torch

from xref.adapter import Bindings
from xref_adapters.torch_adapter.reducing import along

BINDINGS: Bindings = {
    "sort": lambda x, *, axis, **order: torch.sort(x, dim=axis, **order).values,
    "argsort": lambda x, *, axis, **order: torch.argsort(x, dim=axis, **order),
    "sort_with_indices": lambda x, *, axis, **order: torch.sort(x, dim=axis, **order),
    "kthvalue": along(torch.kthvalue),
    "mode": along(torch.mode),
    "topk": lambda x, *, k, axis, largest: torch.topk(x, k, axis, largest),
}
