from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute


def _position(function: Compute) -> Compute:
    def route(x: Any, *, axis: int | None, keepdims: bool) -> Any:
        if axis is None:
            position = function(tf.reshape(x, [-1]))
            return tf.reshape(position, [1] * x.shape.rank) if keepdims else position
        return tf.expand_dims(function(x, axis), axis) if keepdims else function(x, axis)

    return route


BINDINGS: Bindings = {
    "sum": tf.reduce_sum,
    "mean": tf.reduce_mean,
    "max": tf.reduce_max,
    "argmax": _position(tf.argmax),
}
