import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.indexing import routes
from xref_adapters.jax_adapter.assignment import constant, update
from xref_adapters.jax_adapter.guards import reading_values

BINDINGS: Bindings = reading_values(routes(jnp, update, constant), "masked_scatter")
