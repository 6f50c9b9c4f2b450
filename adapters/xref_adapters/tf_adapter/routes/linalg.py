from typing import Any

import tensorflow as tf

from xref.adapter import Bindings


def _svd(x: Any, *, full_matrices: bool) -> Any:
    s, u, v = tf.linalg.svd(x, full_matrices)
    return u, s, tf.linalg.adjoint(v)


BINDINGS: Bindings = {
    "svd": _svd,
}
