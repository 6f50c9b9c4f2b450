import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.layout import numpy_like
from xref_adapters.jax_adapter.guards import reading_values

BINDINGS: Bindings = reading_values(numpy_like(jnp), "reverse_sequence")
