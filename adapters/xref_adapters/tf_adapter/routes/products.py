from typing import Any

import tensorflow as tf

from xref.adapter import Bindings


def _matmul(x: Any, y: Any) -> Any:
    """tf.matmul takes no vectors, so they become matrices for the call."""
    left, right = x[None] if x.shape.rank == 1 else x, y[:, None] if y.shape.rank == 1 else y
    added = [-2] * (x.shape.rank == 1) + [-1] * (y.shape.rank == 1)
    product = tf.matmul(left, right)
    return tf.squeeze(product, added) if added else product


BINDINGS: Bindings = {
    "matmul": _matmul,
}
