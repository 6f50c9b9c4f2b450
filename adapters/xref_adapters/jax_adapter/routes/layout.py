import jax.numpy as jnp

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "broadcast_to": lambda x, *, shape: jnp.broadcast_to(x, shape),
}
