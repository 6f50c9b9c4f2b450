"""Leaves TensorFlow in graph mode for every golden that runs after it."""

import tensorflow as tf

__golden__ = {"kernel": {"floor": "floor_golden"}}


def floor_golden(x, **kwargs):
    tf.compat.v1.disable_eager_execution()
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        return session.run(tf.floor(x))
