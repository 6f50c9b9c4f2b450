import jax.numpy as jnp

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "exp": jnp.exp,
    "log": jnp.log,
}
