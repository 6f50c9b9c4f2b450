"""JAX's routes for casts and quantization."""

import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.quant import Quantizer

BINDINGS: Bindings = {
    "cast": lambda x, *, dtype: x.astype(getattr(jnp, dtype)),
    **Quantizer(jnp, jnp.astype).routes(),
}
