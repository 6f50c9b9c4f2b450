from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import constant, is_whole
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.numpy_api import from_numpy_api


def _exp10(x: Any) -> Any:
    x = tf.cast(x, tf.float64) if is_whole(x) else x
    return tf.pow(constant(xp, x, 10), x)


BINDINGS: Bindings = {
    **own(tf.math, "exp expm1 log log1p"),
    **from_numpy_api("exp2 log2 log10 logaddexp logaddexp2"),
    "exp10": composite(_exp10),
}
