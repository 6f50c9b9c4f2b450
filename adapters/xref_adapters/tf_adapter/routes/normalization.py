from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.normalization import scale_and_shift, trailing_axes


def _layer_norm(x: Any, weight: Any, bias: Any, *, normalized_shape: Any, eps: float) -> Any:
    over = trailing_axes(x, normalized_shape, weight, bias)
    mean, variance = tf.nn.moments(x, over, keepdims=True)
    return scale_and_shift((x - mean) * tf.math.rsqrt(variance + eps), weight, bias)


BINDINGS: Bindings = {
    "layer_norm": composite(_layer_norm),
}
