from functools import partial

import jax.numpy as jnp

from xref.adapter import Bindings, composite
from xref_adapters.common.slicing import as_strided, numpy_like

BINDINGS: Bindings = {**numpy_like(jnp), "as_strided": composite(partial(as_strided, jnp))}
