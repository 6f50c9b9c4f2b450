import torch

from xref.adapter import Bindings
from xref_adapters.common.nan_skipping import compositions
from xref_adapters.torch_adapter.reducing import along_listed

BINDINGS: Bindings = {
    **compositions(torch, torch.Tensor.to, torch.argmax),
    "nansum": along_listed(torch.nansum),
    "nanmean": along_listed(torch.nanmean),
}
