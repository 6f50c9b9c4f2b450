"""TensorFlow under NumPy's names, for the routes in `xref_adapters.common`.

`tf.experimental.numpy` supplies the rest. It changes dtypes on the way, which these must not.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from xref_adapters.common.attributes import from_front

abs, exp, log, log1p, sqrt, tanh = tf.abs, tf.exp, tf.math.log, tf.math.log1p, tf.sqrt, tf.tanh
sum, mean, max, min = tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min
where, maximum, minimum, matmul, einsum = tf.where, tf.maximum, tf.minimum, tf.matmul, tf.einsum
reshape, transpose, expand_dims, stack = tf.reshape, tf.transpose, tf.expand_dims, tf.stack
zeros, ones, zeros_like, ones_like = tf.zeros, tf.ones, tf.zeros_like, tf.ones_like
broadcast_to, isnan, astype = tf.broadcast_to, tf.math.is_nan, tf.cast
amax, floor = tf.reduce_max, tf.floor
int64, float32, float64 = tf.int64, tf.float32, tf.float64


def asarray(values: Any, dtype: Any = None) -> Any:
    if dtype is None:
        return tf.convert_to_tensor(values)
    if tf.is_tensor(values):
        return tf.cast(values, dtype)
    # TensorFlow caches Python numbers by equality, so that -0.0 may come back as 0.0, and takes
    # one that is not of the dtype's kind through 32 bits.
    return tf.convert_to_tensor(np.asarray(values).astype(tf.as_dtype(dtype).as_numpy_dtype))


def concatenate(tensors: Any, axis: int = 0) -> Any:
    return tf.concat(tensors, axis)


def take(x: Any, indices: Any, axis: int) -> Any:
    return tf.gather(x, tf.cast(indices, tf.int64), axis=axis)  # it takes no 8-bit indices


def moveaxis(x: Any, source: int, destination: int) -> Any:
    order = list(range(len(x.shape)))
    moved = order.pop(from_front(source, len(x.shape)))
    order.insert(from_front(destination, len(x.shape)), moved)
    return tf.transpose(x, order)


def pad(x: Any, widths: Any, constant_values: float = 0) -> Any:
    return tf.pad(x, widths, constant_values=asarray(constant_values, x.dtype))


def __getattr__(name: str) -> Any:
    return getattr(tf.experimental.numpy, name)
