import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(jnp, "sin cos tan sinh cosh tanh deg2rad rad2deg"),
    **own(jnp, asin="arcsin", acos="arccos", atan="arctan", atan2="arctan2"),
    **own(jnp, asinh="arcsinh", acosh="arccosh", atanh="arctanh"),
}
