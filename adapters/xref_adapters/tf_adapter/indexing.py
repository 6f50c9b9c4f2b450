"""TensorFlow's routes for gathers, scatters and segment reductions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common import indexing as shared
from xref_adapters.common.attributes import from_front
from xref_adapters.common.wrappers import own
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.wrappers import eagerly

_SCATTERS = {
    "set": tf.tensor_scatter_nd_update,
    "add": tf.tensor_scatter_nd_add,
    "max": tf.tensor_scatter_nd_max,
    "min": tf.tensor_scatter_nd_min,
}


def _stacked(coordinates: Sequence[Any]) -> Any:
    """Coordinates that broadcast, as the rows that the _nd functions take."""
    shape = np.broadcast_shapes(*(tuple(part.shape) for part in coordinates))
    sizes = tf.constant(shape, tf.int32)
    return tf.stack([tf.broadcast_to(tf.cast(part, tf.int64), sizes) for part in coordinates], -1)


def _update(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
    need(None not in (size for part in coordinates for size in part.shape))  # unknown if compiled
    indices, depth = _stacked(coordinates), len(coordinates)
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


reduce_rows = shared.by_scatter(xp.asarray, partial(shared.reduce_at, xp, _update))


def _take(x: Any, indices: Any, *, axis: int | None) -> Any:
    x, axis = (tf.reshape(x, [-1]), 0) if axis is None else (x, from_front(axis, len(x.shape)))
    return tf.gather(x, shared.from_end(xp, indices, x.shape[axis]), axis=axis)


def _gather(x: Any, index: Any, *, axis: int) -> Any:
    return tf.gather_nd(x, _stacked(shared.element_coordinates(x, index, axis)))


def _index_select(x: Any, index: Any, *, axis: int) -> Any:
    need(len(index.shape) <= 1 <= len(x.shape))
    return tf.gather(x, tf.reshape(index, [-1]), axis=axis)


def _index(x: Any, indices: list[Any]) -> Any:
    need(len(indices) <= len(x.shape))
    return tf.gather_nd(x, _stacked(list(map(partial(shared.from_end, xp), indices, x.shape))))


def _masked_select(x: Any, mask: Any) -> Any:
    shape = tf.constant(np.broadcast_shapes(tuple(x.shape), tuple(mask.shape)), tf.int32)
    return tf.boolean_mask(*(tf.reshape(tf.broadcast_to(t, shape), [-1]) for t in (x, mask)))


def _on_variable(name: str, x: Any, indices: Any, updates: Any) -> Any:
    variable = tf.Variable(x)
    getattr(variable, name)(tf.IndexedSlices(updates, indices))
    return variable.read_value()


BINDINGS: Bindings = {
    "take": _take,
    "take_along_axis": tf.experimental.numpy.take_along_axis,
    "gather": [
        shared.along_whole_rows(tf.experimental.numpy.take_along_axis),
        composite(_gather, "its take_along_axis needs an index for every row"),
    ],
    "index_select": _index_select,
    "gather_v2": tf.gather,
    "gather_nd": tf.gather_nd,
    "index": composite(_index),
    "masked_select": _masked_select,
    **shared.scatters_along_axes(xp, _update, xp.asarray),
    **{
        f"scatter_{how}": eagerly(partial(_on_variable, f"scatter_{how}"))
        for how in ("update", "sub", "mul", "div", "max", "min")
    },
    **{
        f"scatter_nd_{how}": getattr(tf, f"tensor_scatter_nd_{how}")
        for how in ("update", "add", "sub", "max", "min")
    },
    "scatter_nd": lambda indices, updates, *, shape: tf.scatter_nd(
        indices, updates, tf.constant(shape, indices.dtype)
    ),
    **own(tf.math, "segment_sum segment_prod segment_max segment_min segment_mean"),
    **own(tf.math, "unsorted_segment_sum unsorted_segment_prod"),
    **own(tf.math, "unsorted_segment_max unsorted_segment_min"),
    "sparse_segment_sum": tf.sparse.segment_sum,
    "sparse_segment_mean": tf.sparse.segment_mean,
}
