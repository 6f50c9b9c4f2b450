import torch

from xref.adapter import Bindings
from xref_adapters.common.linalg import solvers

BINDINGS: Bindings = {
    **solvers(torch),
    "logdet": torch.logdet,
    "solve_triangular": torch.linalg.solve_triangular,
}
