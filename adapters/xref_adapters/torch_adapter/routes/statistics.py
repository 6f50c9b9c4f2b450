import torch

from xref.adapter import Bindings
from xref_adapters.torch_adapter.reducing import along, or_along_none

BINDINGS: Bindings = {
    "var": along(torch.var),
    "std": along(torch.std),
    "var_mean": or_along_none(along(torch.var_mean)),
    "std_mean": or_along_none(along(torch.std_mean)),
    "vector_norm": along(torch.linalg.vector_norm),
}
