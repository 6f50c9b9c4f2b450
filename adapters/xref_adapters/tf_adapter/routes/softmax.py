import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.softmax import hardmax
from xref_adapters.tf_adapter import xp

BINDINGS: Bindings = {
    "softmax": tf.nn.softmax,
    "softmin": composite(lambda x, *, axis: tf.nn.softmax(-x, axis)),
    "log_softmax": tf.nn.log_softmax,
    "hardmax": composite(hardmax(xp)),
    "logsumexp": tf.reduce_logsumexp,
    "logcumsumexp": tf.math.cumulative_logsumexp,
}
