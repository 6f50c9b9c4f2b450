import jax.numpy as jnp

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "matmul": jnp.matmul,
}
