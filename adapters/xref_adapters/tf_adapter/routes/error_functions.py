import tensorflow as tf
from tensorflow.python.ops.distributions import special_math

from xref.adapter import Bindings, composite

BINDINGS: Bindings = {
    "erf": tf.math.erf,
    "erfc": tf.math.erfc,
    "erfinv": tf.math.erfinv,
    "erfcinv": tf.math.erfcinv,
    "ndtr": composite(lambda x: 0.5 * tf.math.erfc(x * -(0.5**0.5))),
    # What the normal distribution of tf.compat.v1 computes its log_cdf with.
    "log_ndtr": special_math.log_ndtr,
    "ndtri": tf.math.ndtri,
    "dawsn": tf.math.special.dawsn,
}
