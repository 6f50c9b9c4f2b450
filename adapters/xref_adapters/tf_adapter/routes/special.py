import math
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.special import clamped_logit
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.numpy_api import from_numpy_api


def _entr(x: Any) -> Any:
    return tf.where(x < 0, xp.asarray(-math.inf, x.dtype), -tf.math.xlogy(x, x))


BINDINGS: Bindings = {
    **from_numpy_api("sinc"),
    "logit": composite(clamped_logit(xp, lambda x: tf.math.log(x / (1 - x)))),
    "xlogy": tf.math.xlogy,
    "xlog1py": tf.math.xlog1py,
    "xdivy": tf.math.xdivy,
    "entr": composite(_entr),
    "expi": tf.math.special.expint,
    "spence": tf.math.special.spence,
}
