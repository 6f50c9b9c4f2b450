from math import inf
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.linalg import norm_order


def _matrix_rank(x: Any, *, rtol: float | None) -> Any:
    need(rtol is None)
    return tf.linalg.matrix_rank(x)


def _counted_rank(x: Any, *, rtol: float | None) -> Any:
    need(rtol is not None and rtol >= 0)
    values = tf.linalg.svd(x, compute_uv=False)
    return tf.math.count_nonzero(values > values[..., :1] * rtol, -1)


_OWN_ORDERS = ("fro", 1, 2, inf)


def _matrix_norm(x: Any, *, keepdims: bool, ord: float | str) -> Any:
    """The norm of a complex matrix comes as a complex number."""
    need(norm_order(ord) in _OWN_ORDERS)
    return tf.math.real(tf.norm(x, norm_order(ord), (-2, -1), keepdims))


def _other_norm(x: Any, *, keepdims: bool, ord: float | str) -> Any:
    order = norm_order(ord)
    need(order in ("nuc", -1, -2, -inf) and x.shape.rank >= 2)
    if order in ("nuc", -2):
        terms = tf.linalg.svd(x, compute_uv=False)
    else:
        terms = tf.reduce_sum(tf.abs(x), -2 if order == -1 else -1)
    norm = tf.reduce_sum(terms, -1) if order == "nuc" else tf.reduce_min(terms, -1)
    return norm[..., None, None] if keepdims else norm


BINDINGS: Bindings = {
    "matrix_rank": [_matrix_rank, composite(_counted_rank, "its tolerance is not relative")],
    "pinv": lambda x, *, rtol: tf.linalg.pinv(x, rtol),
    "matrix_norm": [_matrix_norm, composite(_other_norm, "tf.norm lacks this order")],
}
