import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(jnp, "floor ceil trunc round"),
    "frac": lambda x: jnp.modf(x)[0],
}
