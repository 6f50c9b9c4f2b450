import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.arithmetic import masked_arithmetic

BINDINGS: Bindings = {
    "add": jnp.add,
    "multiply": jnp.multiply,
    "divide": jnp.divide,
    "floor_divide": jnp.floor_divide,
    "pow": jnp.power,
    **masked_arithmetic(jnp),
}
