"""TensorFlow's own way to another output dtype: `output_type`."""

from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, need


def _matmul(x: Any, y: Any, *, out_dtype: str) -> Any:
    need(x.dtype == y.dtype and (x.dtype, out_dtype) == (tf.int8, "int32"))
    need(min(x.shape.rank, y.shape.rank) >= 2)
    return tf.linalg.matmul(x, y, output_type=tf.int32)


def _position(function: Compute) -> Compute:
    def route(x: Any, *, axis: int | None, keepdims: bool, out_dtype: str) -> Any:
        need(axis is not None and not keepdims and out_dtype in ("int32", "int64"))
        return function(x, axis, output_type=tf.as_dtype(out_dtype))

    return route


WITH_OUT_DTYPE: Bindings = {
    "matmul": _matmul,
    "argmax": _position(tf.argmax),
    "argmin": _position(tf.argmin),
}
