import jax.numpy as jnp

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "maximum": jnp.maximum,
    "where": jnp.where,
}
