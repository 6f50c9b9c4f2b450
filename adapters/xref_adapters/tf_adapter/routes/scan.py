from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, need


def _cumulative_sum(x: Any, *, axis: int | None, include_initial: bool) -> Any:
    need(axis is not None or x.shape.rank == 1)
    totals = tf.cumsum(x, axis or 0)
    if not include_initial:
        return totals
    shape = totals.shape.as_list()
    shape[axis or 0] = 1
    return tf.concat([tf.zeros(shape, totals.dtype), totals], axis or 0)


BINDINGS: Bindings = {
    "cumulative_sum": _cumulative_sum,
}
