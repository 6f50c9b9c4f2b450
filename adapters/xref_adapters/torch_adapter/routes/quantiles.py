import torch

from xref.adapter import Bindings, Compute, Route
from xref_adapters.torch_adapter.reducing import along_one_or_all


def _median(function: Compute) -> list[Compute | Route]:
    return along_one_or_all(lambda x, **along: function(x, **along).values, function)


BINDINGS: Bindings = {
    "median": _median(torch.median),
    "nanmedian": _median(torch.nanmedian),
    "quantile": along_one_or_all(torch.quantile, torch.quantile),
    "nanquantile": along_one_or_all(torch.nanquantile, torch.nanquantile),
}
