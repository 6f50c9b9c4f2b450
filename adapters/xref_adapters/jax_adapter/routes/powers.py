import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import number

BINDINGS: Bindings = {
    **own(jnp, "sqrt cbrt hypot", pow="power"),
    "pow_scalar": lambda x, *, exponent: x ** number(x, exponent),
    "rsqrt": jax.lax.rsqrt,
}
