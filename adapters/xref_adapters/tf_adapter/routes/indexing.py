from typing import Any

import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.indexing import scatter_coordinates


def _scatter_add(x: Any, index: Any, src: Any, *, axis: int) -> Any:
    coordinates, terms = scatter_coordinates(tf.cast(index, tf.int64), src, axis)
    return tf.tensor_scatter_nd_add(x, tf.stack(coordinates, -1), terms)


BINDINGS: Bindings = {
    "scatter_add": _scatter_add,
}
