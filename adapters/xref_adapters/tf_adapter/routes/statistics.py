import math
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.reduction import count_along, on_rows
from xref_adapters.common.statistics import with_mean
from xref_adapters.tf_adapter import xp


def _rescaled(spread: Compute, power: float) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, correction: float) -> Any:
        need(math.isfinite(correction))
        count = count_along(x, axis)
        factor = (count / (count - correction)) ** power if count > correction else math.nan
        return spread(x, axis, keepdims) * factor

    return route


def _spread(spread: Compute, power: float) -> list[Compute | Route]:
    def uncorrected(x: Any, *, axis: Any, keepdims: bool, correction: float) -> Any:
        need(correction == 0)
        return spread(x, axis, keepdims)

    return [uncorrected, composite(_rescaled(spread, power), "its function takes no correction")]


def _norm(x: Any, *, axis: Any, keepdims: bool, ord: float) -> Any:
    need(ord > 0)
    if isinstance(axis, list):  # two axes would ask for a matrix norm
        return on_rows(xp, lambda rows: _norm(rows, axis=1, keepdims=False, ord=ord))(
            x, axis=axis, keepdims=keepdims
        )
    return tf.math.real(tf.norm(x, ord, axis, keepdims))


def low_order_norm(x: Any, *, ord: float, **along: Any) -> Any:
    need(ord <= 0 and not x.dtype.is_integer)
    sizes = tf.abs(x)
    if ord == 0:
        return tf.cast(tf.math.count_nonzero(x, **along), sizes.dtype)
    if ord == -math.inf:
        return tf.reduce_min(sizes, **along)
    return tf.reduce_sum(sizes**ord, **along) ** (1 / ord)


BINDINGS: Bindings = {
    "var": _spread(tf.math.reduce_variance, 1),
    "std": _spread(tf.math.reduce_std, 0.5),
    "var_mean": composite(with_mean(_rescaled(tf.math.reduce_variance, 1), tf.reduce_mean)),
    "std_mean": composite(with_mean(_rescaled(tf.math.reduce_std, 0.5), tf.reduce_mean)),
    "vector_norm": [_norm, composite(low_order_norm, "its norm takes only positive orders")],
}
