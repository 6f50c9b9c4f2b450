import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.creation import numpy_like

BINDINGS: Bindings = numpy_like(jnp, jnp.dtype)
