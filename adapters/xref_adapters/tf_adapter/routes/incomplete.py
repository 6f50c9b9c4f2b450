from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own


def _betaln(a: Any, b: Any) -> Any:
    shape = tf.broadcast_static_shape(a.shape, b.shape)
    return tf.math.lbeta(tf.stack([tf.broadcast_to(x, shape) for x in (a, b)], -1))


BINDINGS: Bindings = {
    **own(tf.math, "igamma igammac betainc"),
    "betaln": composite(_betaln, "its lbeta takes the parameters along an axis"),
    "beta": composite(lambda a, b: tf.exp(_betaln(a, b))),
}
