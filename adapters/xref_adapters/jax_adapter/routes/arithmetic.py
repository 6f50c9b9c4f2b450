import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.arithmetic import masked_arithmetic, squared_difference
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(jnp, "add subtract multiply divide positive negative abs sign square reciprocal"),
    **masked_arithmetic(jnp),
    "squared_difference": squared_difference(jnp),
}
