from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite


def _flat(x: Any) -> Any:
    return tf.reshape(x, [-1])


def _unique_inverse(x: Any) -> Any:
    values, inverse = tf.unique(_flat(x))
    return values, tf.reshape(inverse, x.shape)


def _unique_all(x: Any) -> Any:
    values, inverse, counts = tf.unique_with_counts(_flat(x))
    first = tf.math.unsorted_segment_min(tf.range(tf.size(x)), inverse, tf.size(values))
    return values, first, tf.reshape(inverse, x.shape), counts


def _unique_consecutive(x: Any) -> Any:
    flat = _flat(x)
    starts = tf.concat([tf.ones(min(flat.shape[0], 1), tf.bool), flat[1:] != flat[:-1]], 0)
    runs = tf.cumsum(tf.cast(starts, tf.int32)) - 1
    return flat[starts], tf.reshape(runs, x.shape), tf.unique_with_counts(runs).count


BINDINGS: Bindings = {
    "unique_values": lambda x: tf.unique(_flat(x)).y,
    "unique_counts": lambda x: tf.unique_with_counts(_flat(x))[::2],
    "unique_inverse": _unique_inverse,
    "unique_all": composite(_unique_all, "its function gives no first positions"),
    "unique_consecutive": composite(_unique_consecutive),
}
