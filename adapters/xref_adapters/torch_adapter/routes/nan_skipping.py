import torch

from xref.adapter import Bindings
from xref_adapters.common.nan_skipping import compositions
from xref_adapters.torch_adapter.reducing import along, or_along_none

BINDINGS: Bindings = {
    **compositions(torch, torch.Tensor.to, torch.argmax),
    "nansum": or_along_none(along(torch.nansum)),
    "nanmean": or_along_none(along(torch.nanmean)),
}
