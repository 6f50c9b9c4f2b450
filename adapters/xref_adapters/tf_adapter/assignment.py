"""Changing some elements of a copy of a tensor."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from xref.adapter import need
from xref_adapters.common.indexing import reduce_at
from xref_adapters.common.segments import by_scatter
from xref_adapters.tf_adapter import xp

_SCATTERS = {
    "set": tf.tensor_scatter_nd_update,
    "add": tf.tensor_scatter_nd_add,
    "max": tf.tensor_scatter_nd_max,
    "min": tf.tensor_scatter_nd_min,
}


def stacked(coordinates: Sequence[Any]) -> Any:
    """Coordinates that broadcast, as the rows that the _nd functions take."""
    shape = np.broadcast_shapes(*(tuple(part.shape) for part in coordinates))
    sizes = tf.constant(shape, tf.int32)
    return tf.stack([tf.broadcast_to(tf.cast(part, tf.int64), sizes) for part in coordinates], -1)


def update(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
    need(None not in (size for part in coordinates for size in part.shape))  # unknown if compiled
    indices, depth = stacked(coordinates), len(coordinates)
    shape = [*indices.shape[:-1], *x.shape[depth:]]
    values = tf.convert_to_tensor(values, x.dtype)
    while len(values.shape) > len(shape) and values.shape[0] == 1:
        values = tf.squeeze(values, 0)
    values = tf.broadcast_to(values, tf.constant(shape, tf.int32))
    points, rows = tf.reshape(indices, [-1, depth]), _as_rows(values, x, depth)
    if how in _SCATTERS:
        result = _SCATTERS[how](x, points, rows)
        if how in ("max", "min") and x.dtype.is_floating:  # these pass over a NaN in the updates
            nans = tf.where(tf.math.is_nan(rows), rows, tf.zeros_like(rows))
            result = tf.tensor_scatter_nd_add(result, points, nans)
        return result
    return _multiplied(x, points, rows)


def _multiplied(x: Any, points: Any, rows: Any) -> Any:
    """Each product starts from x, as that of the rows alone may overflow."""
    leading, trailing = x.shape[: points.shape[1]], x.shape[points.shape[1] :]
    places = np.arange(leading.num_elements())
    ids, own = (
        tf.gather_nd(places.reshape(leading), points),
        tf.reshape(x, [len(places), *trailing]),
    )
    products = tf.math.unsorted_segment_prod(
        tf.concat([own, rows], 0), tf.concat([places, ids], 0), len(places)
    )
    # Even a factor of 1 would flush a subnormal, or spoil a complex infinity.
    named = tf.math.unsorted_segment_sum(tf.ones_like(ids), ids, len(places)) > 0
    named = tf.reshape(named, [len(places), *[1] * len(trailing)])
    return tf.reshape(tf.where(named, products, own), tf.shape(x))


def _as_rows(values: Any, x: Any, depth: int) -> Any:
    leading = values.shape[: len(values.shape) - len(x.shape) + depth]
    return tf.reshape(values, [int(np.prod(leading)), *x.shape[depth:]])


reduce_rows = by_scatter(xp.asarray, partial(reduce_at, xp, update))
