import jax.numpy as jnp

from xref_adapters.common.distance import compositions

BINDINGS = compositions(jnp, jnp.linalg.norm)
