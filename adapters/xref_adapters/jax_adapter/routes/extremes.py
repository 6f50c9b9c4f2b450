import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.extremes import extremes

BINDINGS: Bindings = extremes(jnp, jnp.argmax, jnp.argmin)
