from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.sorting import compositions
from xref_adapters.tf_adapter import xp


def _top_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(largest and -x.shape.rank <= axis < x.shape.rank)
    return [xp.moveaxis(part, -1, axis) for part in tf.math.top_k(xp.moveaxis(x, axis, -1), k)]


def _smallest_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(not largest and -x.shape.rank <= axis < x.shape.rank and 0 <= k <= x.shape[axis])
    rows = xp.moveaxis(x, axis, -1)
    indices = tf.argsort(rows, stable=True)[..., :k]
    values = tf.gather(rows, indices, batch_dims=x.shape.rank - 1)
    return xp.moveaxis(values, -1, axis), xp.moveaxis(indices, -1, axis)


def _sort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    return tf.sort(x, axis, "DESCENDING" if descending else "ASCENDING")


def _argsort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    return tf.argsort(x, axis, "DESCENDING" if descending else "ASCENDING", stable)


BINDINGS: Bindings = {
    **compositions(xp, _argsort),
    "sort": _sort,
    "argsort": _argsort,
    "topk": [_top_k, composite(_smallest_k, "it has no function for the smallest")],
}
