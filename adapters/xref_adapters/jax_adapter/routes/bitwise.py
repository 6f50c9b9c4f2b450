import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(jnp, "bitwise_and bitwise_or bitwise_xor", bitwise_invert="invert"),
    **own(jnp, bitwise_left_shift="left_shift", bitwise_right_shift="right_shift"),
    **own(jnp, "logical_and logical_or logical_xor logical_not"),
    "population_count": lambda x: jax.lax.population_count(x).astype(jnp.uint8),
}
