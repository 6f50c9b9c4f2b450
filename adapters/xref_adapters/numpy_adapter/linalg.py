"""NumPy's routes for products, solvers, factorisations and Fourier transforms."""

from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.linalg import affine_products, distances, numpy_like
from xref_adapters.common.wrappers import native_if
from xref_adapters.numpy_adapter.casting import dtype_named, like


def matmul_in_dtype(x: Any, y: Any) -> Any:
    """np.matmul, which answers in float32 for the dtypes of ml_dtypes, cast back."""
    return np.matmul(x, y).astype(np.result_type(x, y))


def _norm(x: Any, *arguments: Any) -> Any:
    return like(x, np.linalg.norm(x, *arguments))


def _solve_triangular(x: Any, b: Any, *, upper: bool, left: bool, unitriangular: bool) -> Any:
    need(min(x.ndim, b.ndim) >= 2)
    triangle = np.triu(x) if upper else np.tril(x)
    if unitriangular:
        triangle = np.where(np.eye(*x.shape[-2:], dtype=np.bool_), np.ones_like(x), triangle)
    return np.linalg.solve(triangle, b) if left else np.linalg.solve(triangle.mT, b.mT).mT


def _frequencies(function: Compute) -> list[Compute | Route]:
    return native_if(
        lambda *, dtype, **_: dtype == "float64",
        lambda *, n, d, dtype: function(n, d),
        "its frequencies are always float64",
        lambda *, n, d, dtype: function(n, d).astype(dtype_named(dtype)),
    )


BINDINGS: Bindings = {
    **numpy_like(np),
    **affine_products(np, matmul_in_dtype),
    **distances(np, _norm),
    "solve_triangular": composite(_solve_triangular),
    "fftfreq": _frequencies(np.fft.fftfreq),
    "rfftfreq": _frequencies(np.fft.rfftfreq),
}
