import jax.numpy as jnp

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "cumulative_sum": jnp.cumulative_sum,
}
