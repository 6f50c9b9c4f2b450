import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.searching import numpy_style
from xref_adapters.jax_adapter.guards import reading_values

BINDINGS: Bindings = reading_values(numpy_style(jnp), "histc")
