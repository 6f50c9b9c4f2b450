from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.indexing import element_coordinates, from_end
from xref_adapters.common.layout import from_front
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.assignment import stacked


def _take(x: Any, indices: Any, *, axis: int | None) -> Any:
    x, axis = (tf.reshape(x, [-1]), 0) if axis is None else (x, from_front(axis, len(x.shape)))
    return tf.gather(x, from_end(xp, indices, x.shape[axis]), axis=axis)


def _gather(x: Any, index: Any, *, axis: int) -> Any:
    return tf.gather_nd(x, stacked(element_coordinates(x, index, axis)))


def _index_select(x: Any, index: Any, *, axis: int) -> Any:
    need(len(index.shape) <= 1 <= len(x.shape))
    return tf.gather(x, tf.reshape(index, [-1]), axis=axis)


def _index(x: Any, indices: list[Any]) -> Any:
    need(len(indices) <= len(x.shape))
    return tf.gather_nd(x, stacked(list(map(partial(from_end, xp), indices, x.shape))))


def _masked_select(x: Any, mask: Any) -> Any:
    shape = tf.constant(np.broadcast_shapes(tuple(x.shape), tuple(mask.shape)), tf.int32)
    return tf.boolean_mask(*(tf.reshape(tf.broadcast_to(t, shape), [-1]) for t in (x, mask)))


BINDINGS: Bindings = {
    "take": _take,
    "take_along_axis": tf.experimental.numpy.take_along_axis,
    "gather": composite(_gather),
    "index_select": _index_select,
    "gather_v2": tf.gather,
    "gather_nd": tf.gather_nd,
    "index": composite(_index),
    "masked_select": _masked_select,
}
