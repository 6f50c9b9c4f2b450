import jax.numpy as jnp

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "cast": lambda x, *, dtype: x.astype(getattr(jnp, dtype)),
}
