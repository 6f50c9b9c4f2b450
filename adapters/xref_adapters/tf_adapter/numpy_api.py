"""The functions that TensorFlow has only in `tf.experimental.numpy`."""

from typing import Any

import tensorflow as tf

from xref.adapter import Compute, Route, composite, need


def from_numpy_api(names: str) -> dict[str, list[Route | Compute]]:
    return {name: _routes(getattr(tf.experimental.numpy, name)) for name in names.split()}


def _routes(function: Compute) -> list[Route | Compute]:
    def native(*tensors: Any, **attrs: Any) -> Any:
        need(not _is_foreign(tensors[0]))
        return function(*tensors, **attrs)

    def in_float32(*tensors: Any, **attrs: Any) -> Any:
        need(_is_foreign(tensors[0]))
        result = function(*(tf.cast(x, tf.float32) for x in tensors), **attrs)
        return tf.cast(result, tensors[0].dtype) if result.dtype.is_floating else result

    return [native, composite(in_float32, "its NumPy API knows only NumPy's own floats")]


def _is_foreign(x: Any) -> bool:
    return bool(x.dtype.is_floating and x.dtype not in (tf.float16, tf.float32, tf.float64))
