import jax.numpy as jnp

from xref_adapters.common.linalg import spectral_functions

BINDINGS = spectral_functions(jnp.linalg)
