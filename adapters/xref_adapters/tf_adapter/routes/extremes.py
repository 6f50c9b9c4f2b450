from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.extremes import extremes
from xref_adapters.common.reduction import count_along
from xref_adapters.tf_adapter import xp


def _position(function: Compute) -> Compute:
    def route(x: Any, *, axis: int | None, keepdims: bool) -> Any:
        if axis is None:
            position = function(tf.reshape(x, [-1]))
            return tf.reshape(position, [1] * x.shape.rank) if keepdims else position
        return tf.expand_dims(function(x, axis), axis) if keepdims else function(x, axis)

    return route


def _aminmax(x: Any, *, axis: int | None, keepdims: bool) -> Any:
    need(count_along(x, axis))
    return tf.reduce_min(x, axis, keepdims), tf.reduce_max(x, axis, keepdims)


BINDINGS: Bindings = {
    **extremes(xp, _position(tf.argmax), _position(tf.argmin)),
    "aminmax": composite(_aminmax),
}
