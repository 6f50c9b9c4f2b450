import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.nan_skipping import numpy_style

BINDINGS: Bindings = numpy_style(jnp)
