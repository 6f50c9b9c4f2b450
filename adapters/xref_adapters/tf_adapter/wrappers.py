"""What the routes of several groups are made with."""

from typing import Any

import tensorflow as tf

from xref.adapter import Compute, Route, need
from xref_adapters.common.wrappers import native_if


def from_numpy_api(names: str) -> dict[str, list[Route | Compute]]:
    """For the functions that TensorFlow has only in `tf.experimental.numpy`."""
    return {name: _routes(getattr(tf.experimental.numpy, name)) for name in names.split()}


def _routes(function: Compute) -> list[Route | Compute]:
    def in_float32(*tensors: Any, **attrs: Any) -> Any:
        result = function(*(tf.cast(x, tf.float32) for x in tensors), **attrs)
        return tf.cast(result, tensors[0].dtype) if result.dtype.is_floating else result

    return native_if(_in_numpy, function, "its NumPy API knows only NumPy's own floats", in_float32)


def _in_numpy(x: Any, *others: Any, **attrs: Any) -> bool:
    return not x.dtype.is_floating or x.dtype in (tf.float16, tf.float32, tf.float64)


def eagerly(compute: Compute) -> Compute:
    """For a route that reads a tensor's values or makes a variable, which no compiled one can."""

    def route(*tensors: Any, **attrs: Any) -> Any:
        need(tf.executing_eagerly())
        return compute(*tensors, **attrs)

    return route
