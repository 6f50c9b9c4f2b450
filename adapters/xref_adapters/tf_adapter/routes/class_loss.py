from typing import Any

import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.class_loss import compositions
from xref_adapters.tf_adapter import xp


def _pick(scores: Any, classes: Any) -> Any:
    rows = tf.reshape(scores, [-1, scores.shape[-1]])
    return tf.reshape(tf.gather(rows, tf.reshape(classes, [-1]), batch_dims=1), classes.shape)


BINDINGS: Bindings = {
    **compositions(xp, tf.nn.log_softmax, _pick),
    "softmax_cross_entropy_with_logits": lambda logits, labels: (
        tf.nn.softmax_cross_entropy_with_logits(labels, logits)
    ),
    "sparse_softmax_cross_entropy_with_logits": lambda logits, labels: (
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    ),
}
