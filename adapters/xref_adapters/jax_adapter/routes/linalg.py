import jax.numpy as jnp

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "svd": jnp.linalg.svd,
}
