from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, Route, need
from xref_adapters.tf_adapter.guards import native_if


def cast_first(x: Any, dtype: str | None) -> Any:
    """What the `dtype` of a total asks for, and no total of TensorFlow's takes."""
    if dtype is None:
        return x
    need(not x.dtype.is_complex or tf.as_dtype(dtype).is_complex)
    return tf.cast(x, dtype)


def _in_dtype(total: Compute) -> list[Compute | Route]:
    return native_if(
        lambda x, *, dtype=None, **_: dtype is None,
        lambda x, *, dtype=None, **along: total(cast_first(x, dtype), **along),
        "its function takes no dtype",
    )


def _of_truth_values(fold: Compute) -> list[Compute | Route]:
    def route(x: Any, **along: Any) -> Any:
        return fold(x if x.dtype.is_bool else tf.not_equal(x, tf.zeros([], x.dtype)), **along)

    return native_if(lambda x, **_: x.dtype.is_bool, route, "its function takes only booleans")


BINDINGS: Bindings = {
    "sum": _in_dtype(tf.reduce_sum),
    "prod": _in_dtype(tf.reduce_prod),
    "mean": tf.reduce_mean,
    "all": _of_truth_values(tf.reduce_all),
    "any": _of_truth_values(tf.reduce_any),
    "count_nonzero": tf.math.count_nonzero,
}
