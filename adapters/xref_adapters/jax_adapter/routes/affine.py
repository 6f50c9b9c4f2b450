import jax.numpy as jnp

from xref_adapters.common.affine import compositions

BINDINGS = compositions(jnp, jnp.matmul)
