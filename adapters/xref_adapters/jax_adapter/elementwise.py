"""JAX's routes for elementwise operators."""

from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite, need
from xref_adapters.common.attributes import number
from xref_adapters.common.elementwise import numpy_like, polar, truncate_divide


def _integer_quotient(x: Any, y: Any) -> Any:
    need(jnp.issubdtype(x.dtype, jnp.integer) and x.dtype == y.dtype)
    return jax.lax.div(*jnp.broadcast_arrays(x, y))


def _complex(real: Any, imag: Any) -> Any:
    return jax.lax.complex(*jnp.broadcast_arrays(real, imag))


BINDINGS: Bindings = {
    **numpy_like(jnp),
    "truncate_divide": [_integer_quotient, truncate_divide(jnp)],
    "pow_scalar": lambda x, *, exponent: x ** number(x, exponent),
    "rsqrt": jax.lax.rsqrt,
    "exp10": composite(lambda x: jnp.power(10.0, x)),
    "population_count": lambda x: jax.lax.population_count(x).astype(jnp.uint8),
    "complex": _complex,
    "polar": polar(jnp, _complex),
}
