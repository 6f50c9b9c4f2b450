import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import constant
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.numpy_api import from_numpy_api

BINDINGS: Bindings = {
    **own(tf.math, "pow sqrt rsqrt"),
    "pow_scalar": lambda x, *, exponent: tf.pow(x, constant(xp, x, exponent)),
    **from_numpy_api("cbrt hypot"),
}
