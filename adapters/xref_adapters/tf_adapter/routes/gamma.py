import math
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.naming import own
from xref_adapters.common.special import signed_gamma
from xref_adapters.tf_adapter import xp


def _mvlgamma(x: Any, *, p: int) -> Any:
    need(p >= 1)
    terms = [tf.math.lgamma(x - j / 2) for j in range(p)]
    return tf.add_n(terms) + p * (p - 1) * math.log(math.pi) / 4


BINDINGS: Bindings = {
    **own(tf.math, "lgamma digamma zeta"),
    "gamma": composite(signed_gamma(xp, tf.math.lgamma)),
    "polygamma": lambda x, *, n: tf.math.polygamma(xp.asarray(n, x.dtype), x),
    "mvlgamma": composite(_mvlgamma),
}
