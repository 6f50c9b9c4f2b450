import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.fused import sums, with_numbers

BINDINGS: Bindings = {
    **with_numbers(jnp),
    **sums(jnp),
}
