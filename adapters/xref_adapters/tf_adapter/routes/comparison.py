from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.comparison import bounds, heaviside, masked_fill
from xref_adapters.common.naming import own
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.numpy_api import from_numpy_api


def _clip(x: Any, lower: Any, upper: Any, **numbers: Any) -> Any:
    low, high = bounds(xp, x, lower, upper, **numbers)
    need(low is not None and high is not None)
    return tf.clip_by_value(x, low, high)


def _clip_by_extremes(x: Any, lower: Any, upper: Any, **numbers: Any) -> Any:
    low, high = bounds(xp, x, lower, upper, **numbers)
    raised = x if low is None else tf.maximum(x, low)
    return raised if high is None else tf.minimum(raised, high)


def _heaviside(x: Any, values: Any) -> Any:
    need(x.dtype in (tf.float16, tf.float32, tf.float64))
    return tf.experimental.numpy.heaviside(x, values)


BINDINGS: Bindings = {
    **own(tf, "equal not_equal less less_equal greater greater_equal maximum minimum where"),
    **from_numpy_api("isclose"),
    "fmax": composite(lambda x, y: tf.where((x >= y) | (y != y), x, y)),
    "fmin": composite(lambda x, y: tf.where((x <= y) | (y != y), x, y)),
    "clip": [_clip, composite(_clip_by_extremes, "its own takes two bounds, no larger than x")],
    "masked_fill": masked_fill(xp),
    "heaviside": [_heaviside, heaviside(xp)],
}
