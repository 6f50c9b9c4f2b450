import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.arithmetic import masked_arithmetic
from xref_adapters.common.naming import own
from xref_adapters.tf_adapter import xp

_MASKED = masked_arithmetic(xp)


BINDINGS: Bindings = {
    **own(tf.math, "add subtract multiply divide negative abs sign square reciprocal"),
    "positive": tf.identity,
    "squared_difference": tf.math.squared_difference,
    "mul_no_nan": [lambda x, y: tf.raw_ops.MulNoNan(x=x, y=y), _MASKED["mul_no_nan"]],
    "div_no_nan": [tf.math.divide_no_nan, _MASKED["div_no_nan"]],
}
