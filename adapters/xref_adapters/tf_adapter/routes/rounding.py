from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.scalars import is_whole


def _trunc(x: Any) -> Any:
    return x if is_whole(x) else tf.where(x < 0, tf.math.ceil(x), tf.floor(x))


def _round(x: Any, *, decimals: int) -> Any:
    return tf.experimental.numpy.round(x, decimals) if decimals else tf.round(x)


def _round_to_places(x: Any, *, decimals: int) -> Any:
    need(decimals != 0 and abs(decimals) <= 300 and x.dtype.is_floating)
    wide, scale = tf.cast(x, tf.float64), tf.constant(10.0 ** abs(decimals), tf.float64)
    result = tf.round(wide * scale) / scale if decimals > 0 else tf.round(wide / scale) * scale
    return tf.cast(tf.where(tf.math.is_finite(result), result, wide), x.dtype)


def _unchanged(x: Any) -> Any:
    need(is_whole(x))
    return tf.identity(x)


_UNCHANGED = composite(_unchanged, "integers are whole already")
BINDINGS: Bindings = {
    "floor": [tf.floor, _UNCHANGED],
    "ceil": [tf.math.ceil, _UNCHANGED],
    "trunc": composite(_trunc),
    "round": [_round, composite(_round_to_places, "scales in float64")],
    "frac": composite(lambda x: x - _trunc(x)),
}
