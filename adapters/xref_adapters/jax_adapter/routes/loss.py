import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.loss import compositions

BINDINGS: Bindings = compositions(jnp, jax.nn.softplus)
