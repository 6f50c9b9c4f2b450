from typing import Any

import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.loss import compositions, fitting, reduced
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.guards import native_if


def _with_logits(x: Any, target: Any, weight: Any, pos_weight: Any, *, reduction: str) -> Any:
    fitting(x, target, weight, pos_weight)
    if pos_weight is None:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(target, x)
    else:
        losses = tf.nn.weighted_cross_entropy_with_logits(target, x, pos_weight)
    return reduced(xp, losses if weight is None else losses * weight, reduction)


BINDINGS: Bindings = {
    **compositions(xp, tf.nn.softplus),
    "binary_cross_entropy_with_logits": native_if(
        lambda x, target, weight, pos_weight, *, reduction: weight is None and reduction == "none",
        _with_logits,
        "its own neither weights nor reduces",
    ),
    "l2_loss": tf.nn.l2_loss,
}
