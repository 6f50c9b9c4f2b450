from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.creation import span
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.arguments import integers
from xref_adapters.tf_adapter.guards import native_if


def _full(*, shape: Any, fill_value: float, dtype: Any) -> Any:
    return tf.fill(integers(shape), xp.asarray(fill_value, dtype))


def _eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    need(k == 0)
    return tf.eye(n_rows, n_cols, dtype=tf.as_dtype(dtype))


def _shifted_eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    columns = tf.range(n_rows if n_cols is None else n_cols)
    return tf.cast(columns - tf.range(n_rows)[:, None] == k, dtype)


def _arange(*, start: float, stop: float | None, step: float, dtype: str) -> Any:
    arguments = (*span(start, stop), step)
    if (kind := tf.as_dtype(dtype)).is_integer:  # the arguments must be of the result's dtype
        need(all(kind.min <= number <= kind.max and number % 1 == 0 for number in arguments))
    return tf.range(*(xp.asarray(number, dtype) for number in arguments))


def _linspace(*, start: float, stop: float, num: int, endpoint: bool, dtype: str) -> Any:
    need(tf.as_dtype(dtype).is_floating and (endpoint or num >= 0))
    return tf.linspace(xp.asarray(start, dtype), xp.asarray(stop, dtype), num + (not endpoint))[
        :num
    ]


BINDINGS: Bindings = {
    "zeros": lambda *, shape, dtype: tf.zeros(shape, tf.as_dtype(dtype)),
    "ones": lambda *, shape, dtype: tf.ones(shape, tf.as_dtype(dtype)),
    "full": _full,
    "zeros_like": lambda x, *, dtype: tf.zeros_like(x, dtype and tf.as_dtype(dtype)),
    "ones_like": lambda x, *, dtype: tf.ones_like(x, dtype and tf.as_dtype(dtype)),
    "full_like": lambda x, *, fill_value, dtype: _full(
        shape=list(x.shape), fill_value=fill_value, dtype=dtype or x.dtype
    ),
    "eye": [_eye, composite(_shifted_eye, "its eye has only the main diagonal")],
    "meshgrid": lambda vectors, *, indexing: tf.meshgrid(*vectors, indexing=indexing),
    "arange": _arange,
    "linspace": native_if(
        lambda *, endpoint, **_: endpoint, _linspace, "its linspace always reaches the stop"
    ),
}
