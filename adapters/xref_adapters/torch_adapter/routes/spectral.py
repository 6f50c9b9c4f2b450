import torch

from xref.adapter import Bindings
from xref_adapters.common.linalg import norm_order

BINDINGS: Bindings = {
    "matrix_rank": torch.linalg.matrix_rank,
    "pinv": torch.linalg.pinv,
    "matrix_norm": lambda x, *, keepdims, ord: torch.linalg.matrix_norm(
        x, norm_order(ord), keepdim=keepdims
    ),
}
