import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.matrix_parts import numpy_like

BINDINGS: Bindings = numpy_like(jnp, lambda x, subscript, new: x.at[subscript].set(new))
