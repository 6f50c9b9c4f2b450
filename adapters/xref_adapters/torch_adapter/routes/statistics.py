import torch

from xref.adapter import Bindings
from xref_adapters.torch_adapter.reducing import along, along_listed

BINDINGS: Bindings = {
    "var": along(torch.var),
    "std": along(torch.std),
    "var_mean": along_listed(torch.var_mean),
    "std_mean": along_listed(torch.std_mean),
    "vector_norm": along(torch.linalg.vector_norm),
}
