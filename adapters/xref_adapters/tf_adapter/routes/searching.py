from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: str) -> Any:
    need(x1.shape.rank == 1 and (sorter is None or sorter.shape == x1.shape))
    edges = x1 if sorter is None else tf.gather(x1, sorter)
    return tf.reshape(tf.searchsorted(edges, tf.reshape(x2, [-1]), side), x2.shape)


def _bucketize(x: Any, boundaries: Any, *, right: bool) -> Any:
    return _searchsorted(boundaries, x, None, side="right" if right else "left")


def _nonzero(x: Any) -> Any:
    need(x.shape.rank)
    return tf.unstack(tf.where(x), x.shape.rank, axis=1)


def _isin(x1: Any, x2: Any, *, invert: bool) -> Any:
    found = tf.reduce_any(tf.reshape(x1, [-1, 1]) == tf.reshape(x2, [1, -1]), 1)
    return tf.reshape(found != invert, x1.shape)


def _bincount(x: Any, weights: Any, *, minlength: int) -> Any:
    need(x.shape.rank == 1)
    return tf.math.bincount(x, weights, minlength)


def _histc(x: Any, *, bins: int, min: float, max: float) -> Any:
    need(x.dtype.is_floating and min < max)
    # Its function would count what lies outside in the outermost bins.
    inside = x[(x >= min) & (x <= max)]
    return tf.cast(
        tf.histogram_fixed_width(inside, tf.constant([min, max], x.dtype), bins), x.dtype
    )


BINDINGS: Bindings = {
    "searchsorted": _searchsorted,
    "bucketize": _bucketize,
    "nonzero": _nonzero,
    "argwhere": tf.where,
    "isin": composite(_isin),
    "bincount": _bincount,
    "histc": _histc,
}
