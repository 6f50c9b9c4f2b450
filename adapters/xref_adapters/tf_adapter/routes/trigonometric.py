import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.naming import own
from xref_adapters.tf_adapter.numpy_api import from_numpy_api

BINDINGS: Bindings = {
    **own(tf.math, "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
    **from_numpy_api("deg2rad rad2deg"),
}
