import math
from typing import Any

import tensorflow as tf

from xref.adapter import need
from xref_adapters.common.distance import compositions
from xref_adapters.common.reduction import count_along
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.routes.statistics import low_order_norm


def _norm(x: Any, p: float, axis: int, keepdims: bool) -> Any:
    if p <= 0:
        return low_order_norm(x, ord=p, axis=axis, keepdims=keepdims)
    need(p < math.inf or count_along(x, axis))  # its largest of nothing is -inf
    return tf.norm(x, p, axis, keepdims)


BINDINGS = compositions(xp, _norm)
