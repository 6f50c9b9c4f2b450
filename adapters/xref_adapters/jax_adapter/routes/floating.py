import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(jnp, "isnan isinf isfinite isposinf isneginf signbit copysign"),
    **own(jnp, "nan_to_num nextafter ldexp frexp"),
}
