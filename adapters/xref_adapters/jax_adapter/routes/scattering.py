import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.scattering import routes
from xref_adapters.jax_adapter.assignment import update

BINDINGS: Bindings = routes(jnp, update)
