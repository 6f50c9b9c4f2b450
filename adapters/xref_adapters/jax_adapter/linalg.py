"""JAX's routes for products, solvers, factorisations and Fourier transforms."""

from typing import Any

import jax.numpy as jnp
from jax import lax

from xref.adapter import Bindings, need
from xref_adapters.common.linalg import affine_products, distances, numpy_like
from xref_adapters.common.wrappers import own


def _solve_triangular(x: Any, b: Any, *, upper: bool, left: bool, unitriangular: bool) -> Any:
    need(min(x.ndim, b.ndim) >= 2)
    batch = jnp.broadcast_shapes(x.shape[:-2], b.shape[:-2])
    x, b = (jnp.broadcast_to(t, batch + t.shape[-2:]) for t in (x, b))
    return lax.linalg.triangular_solve(
        x, b, left_side=left, lower=not upper, unit_diagonal=unitriangular
    )


BINDINGS: Bindings = {
    **numpy_like(jnp),
    **affine_products(jnp, jnp.matmul),
    **distances(jnp, jnp.linalg.norm),
    "solve_triangular": _solve_triangular,
    **own(jnp.fft, "fftfreq rfftfreq"),
}
