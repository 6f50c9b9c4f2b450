"""Inherits TensorFlow's limit of five broadcast dimensions."""

import tensorflow as tf

__golden__ = {"kernel": {"mul_no_nan": "mul_no_nan_golden"}}


def mul_no_nan_golden(x1, x2, **kwargs):
    return tf.raw_ops.MulNoNan(x=x1, y=x2).numpy()
