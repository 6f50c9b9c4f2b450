"""JAX's routes for the operators that reshape, slice, pad and create tensors."""

from functools import partial

import jax.numpy as jnp

from xref.adapter import Bindings, composite
from xref_adapters.common.layout import as_strided, numpy_like
from xref_adapters.jax_adapter.guards import reading_values

_SHARED = numpy_like(jnp, jnp.dtype, lambda x, subscript, new: x.at[subscript].set(new))


BINDINGS: Bindings = {
    **reading_values(_SHARED, "reverse_sequence"),
    "as_strided": composite(partial(as_strided, jnp)),
}
