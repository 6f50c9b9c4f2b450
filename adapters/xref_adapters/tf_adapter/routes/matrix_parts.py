from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, need
from xref_adapters.tf_adapter import xp

tnp = tf.experimental.numpy


def _diag_embed(x: Any, *, offset: int, axis1: int, axis2: int) -> Any:
    need((axis1 - axis2) % (len(x.shape) + 1))
    matrices = tf.linalg.diag(x, k=offset, padding_value=xp.asarray(0, x.dtype))
    return tnp.moveaxis(matrices, (-2, -1), (axis1, axis2))


def _band_part(x: Any, *, num_lower: int, num_upper: int) -> Any:
    need(len(x.shape) >= 2)
    return tf.linalg.band_part(x, min(num_lower, x.shape[-2]), min(num_upper, x.shape[-1]))


BINDINGS: Bindings = {
    "diagonal": tnp.diagonal,
    "tril": tnp.tril,
    "triu": tnp.triu,
    "matrix_band_part": _band_part,
    "diag": lambda x, *, offset: tnp.diag(x, offset),
    "diagflat": lambda x, *, offset: tnp.diagflat(x, offset),
    "diag_embed": _diag_embed,
    "tensor_diag": tf.linalg.tensor_diag,
    "tensor_diag_part": tf.linalg.tensor_diag_part,
    "matrix_set_diag": tf.linalg.set_diag,
}
