import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.extremes import extremes

BINDINGS: Bindings = extremes(jnp.max, jnp.min, jnp.argmax, jnp.argmin)
