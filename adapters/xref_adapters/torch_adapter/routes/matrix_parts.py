import torch

from xref.adapter import Bindings
from xref_adapters.common.matrix_parts import composites

BINDINGS: Bindings = {
    **composites(torch),
    "diagonal": lambda x, *, offset, axis1, axis2: torch.diagonal(x, offset, axis1, axis2),
    "tril": lambda x, *, k: torch.tril(x, k),
    "triu": lambda x, *, k: torch.triu(x, k),
    "diag": lambda x, *, offset: torch.diag(x, offset),
    "diagflat": lambda x, *, offset: torch.diagflat(x, offset),
    "diag_embed": lambda x, *, offset, axis1, axis2: torch.diag_embed(x, offset, axis1, axis2),
    "matrix_set_diag": lambda x, diagonal, *, k: torch.diagonal_scatter(x, diagonal, k, -2, -1),
}
