import jax.numpy as jnp

from xref_adapters.common.linalg import factorisations

BINDINGS = factorisations(jnp.linalg)
