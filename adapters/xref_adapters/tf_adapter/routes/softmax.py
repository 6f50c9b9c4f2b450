from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.softmax import hardmax
from xref_adapters.tf_adapter import xp


def _softmin(x: Any, *, axis: int) -> Any:
    need(len(x.shape))
    return tf.nn.softmax(-x, axis)


BINDINGS: Bindings = {
    "softmax": tf.nn.softmax,
    "softmin": composite(_softmin),
    "log_softmax": tf.nn.log_softmax,
    "hardmax": composite(hardmax(xp)),
    "logsumexp": tf.reduce_logsumexp,
    "logcumsumexp": tf.math.cumulative_logsumexp,
}
