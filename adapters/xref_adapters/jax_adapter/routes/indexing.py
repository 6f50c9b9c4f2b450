import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.indexing import routes
from xref_adapters.jax_adapter.assignment import constant, update

BINDINGS: Bindings = routes(jnp, update, constant)
