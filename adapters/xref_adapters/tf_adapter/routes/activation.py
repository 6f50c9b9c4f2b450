from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.activation import only_with, smooth_activations
from xref_adapters.tf_adapter import xp

_SHARED = smooth_activations(xp, tf.sigmoid, tf.nn.softplus, tf.math.expm1)


def gelu(x: Any, *, approximate: str) -> Any:
    return tf.nn.gelu(x, approximate == "tanh")


BINDINGS: Bindings = {
    **{name: composite(compute) for name, compute in _SHARED.items()},
    "sigmoid": tf.sigmoid,
    "softplus": [
        only_with(tf.nn.softplus, beta=1, threshold=20),
        composite(_SHARED["softplus"], "its softplus has no attributes"),
    ],
    "logsigmoid": tf.math.log_sigmoid,
    # A Python beta would pass through float32.
    "silu": lambda x, *, beta: tf.nn.silu(x, xp.asarray(beta, x.dtype)),
    "gelu": gelu,
    "softsign": tf.nn.softsign,
    "elu": [
        only_with(tf.nn.elu, alpha=1, scale=1, input_scale=1),
        composite(_SHARED["elu"], "its elu has no attributes"),
    ],
    "selu": tf.nn.selu,
}
