import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    "bitwise_and": lambda x, y: x & y,
    "bitwise_or": lambda x, y: x | y,
    "bitwise_xor": lambda x, y: x ^ y,
    "bitwise_invert": lambda x: ~x,
    **own(tf.bitwise, bitwise_left_shift="left_shift", bitwise_right_shift="right_shift"),
    **own(tf.math, "logical_and logical_or logical_xor logical_not"),
    "population_count": lambda x: tf.raw_ops.PopulationCount(x=x),
}
