import math
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.guards import native_if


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
    need(x.dtype.is_floating and min <= max and math.isfinite(max - min))
    flat = tf.reshape(x, [-1])
    if min == max and flat.shape[0]:
        need(tf.executing_eagerly())
        min, max = float(tf.reduce_min(flat)), float(tf.reduce_max(flat))
        need(math.isfinite(max - min))
    ends = xp.asarray([min - 1, max + 1] if min == max else [min, max], x.dtype)
    inside = flat[(flat >= ends[0]) & (flat <= ends[1])]
    return tf.cast(tf.histogram_fixed_width(inside, ends, bins), x.dtype)


BINDINGS: Bindings = {
    "searchsorted": native_if(
        lambda x1, x2, sorter, **_: sorter is None, _searchsorted, "its own takes no sorter"
    ),
    "bucketize": _bucketize,
    "nonzero": _nonzero,
    "argwhere": tf.where,
    "isin": composite(_isin),
    "bincount": _bincount,
    "histc": composite(_histc, "its histogram counts what lies outside in the outermost bins"),
}
