import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.sets import numpy_style

BINDINGS: Bindings = numpy_style(jnp)
