"""Attributes as the tensors that TensorFlow's operations take."""

from typing import Any

import numpy as np
import tensorflow as tf


def integers(values: Any) -> Any:
    return tf.constant(values, tf.int64)


def scalar(value: float, dtype: Any) -> Any:
    # TensorFlow caches Python scalars by equality, and converts no int to bool.
    return tf.convert_to_tensor(np.array(value).astype(tf.as_dtype(dtype).as_numpy_dtype))
