from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, Route, composite, need


def _in_dtype(total: Compute) -> Compute:
    return lambda x, *, dtype=None, **along: total(tf.cast(x, dtype) if dtype else x, **along)


def _of_truth_values(fold: Compute) -> list[Compute | Route]:
    def of_booleans(x: Any, **along: Any) -> Any:
        need(x.dtype == tf.bool)
        return fold(x, **along)

    def of_numbers(x: Any, **along: Any) -> Any:
        return fold(tf.not_equal(x, tf.zeros([], x.dtype)), **along)

    return [of_booleans, composite(of_numbers, "its function takes only booleans")]


BINDINGS: Bindings = {
    "sum": _in_dtype(tf.reduce_sum),
    "prod": _in_dtype(tf.reduce_prod),
    "mean": tf.reduce_mean,
    "all": _of_truth_values(tf.reduce_all),
    "any": _of_truth_values(tf.reduce_any),
    "count_nonzero": tf.math.count_nonzero,
}
