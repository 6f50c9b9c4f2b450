import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    "floor_divide": tf.math.floordiv,
    "truncate_divide": tf.truncatediv,
    "remainder": tf.math.floormod,
    "fmod": tf.truncatemod,
    **own(tf.experimental.numpy, "gcd lcm"),
}
