from typing import Any

import tensorflow as tf

from xref.adapter import need
from xref_adapters.common.distance import compositions
from xref_adapters.tf_adapter import xp


def _norm(x: Any, p: float, axis: int, keepdims: bool) -> Any:
    if p == 0:
        return tf.math.count_nonzero(x, axis, keepdims, x.dtype)
    need(p > 0)
    return tf.norm(x, p, axis, keepdims)


BINDINGS = compositions(xp, _norm)
