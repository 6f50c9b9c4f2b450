from typing import Any

import torch

from xref.adapter import Bindings, composite, need
from xref_adapters.common.linalg import solvers


def _solve_for_matrices(x: Any, b: Any) -> Any:
    need(b.ndim >= 2 and b.shape == x.shape[:-1])
    return torch.linalg.solve(x, b[None])


BINDINGS: Bindings = {
    **solvers(torch),
    "solve": [
        torch.linalg.solve,
        composite(_solve_for_matrices, "to it, a b of this shape is a batch of vectors"),
    ],
    "logdet": torch.logdet,
    "solve_triangular": torch.linalg.solve_triangular,
}
