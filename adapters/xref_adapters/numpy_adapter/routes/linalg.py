from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.linalg import solvers


def _solve_triangular(x: Any, b: Any, *, upper: bool, left: bool, unitriangular: bool) -> Any:
    need(min(x.ndim, b.ndim) >= 2)
    triangle = np.triu(x) if upper else np.tril(x)
    if unitriangular:
        triangle = np.where(np.eye(*x.shape[-2:], dtype=np.bool_), np.ones_like(x), triangle)
    return np.linalg.solve(triangle, b) if left else np.linalg.solve(triangle.mT, b.mT).mT


BINDINGS: Bindings = {**solvers(np), "solve_triangular": composite(_solve_triangular)}
