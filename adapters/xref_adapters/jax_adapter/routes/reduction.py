import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.reduction import reductions

BINDINGS: Bindings = reductions(jnp, jnp.dtype)
