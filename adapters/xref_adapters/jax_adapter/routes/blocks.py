import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.blocks import composites

BINDINGS: Bindings = composites(jnp, jnp.pad)
