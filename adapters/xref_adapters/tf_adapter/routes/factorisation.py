from typing import Any

import tensorflow as tf

from xref.adapter import Bindings


def _svd(x: Any, *, full_matrices: bool) -> Any:
    s, u, v = tf.linalg.svd(x, full_matrices)
    return u, s, tf.linalg.adjoint(v)


def _cholesky(x: Any, *, upper: bool) -> Any:
    lower = tf.linalg.cholesky(x)
    return tf.linalg.adjoint(lower) if upper else lower


def _eigh(x: Any) -> Any:
    """The eigenvalues of a complex matrix come as complex numbers."""
    values, vectors = tf.linalg.eigh(x)
    return tf.math.real(values), vectors


BINDINGS: Bindings = {
    "svd": _svd,
    "svdvals": lambda x: tf.linalg.svd(x, compute_uv=False),
    "qr": lambda x, *, mode: tf.linalg.qr(x, full_matrices=mode == "complete"),
    "cholesky": _cholesky,
    "eigh": _eigh,
    "eigvalsh": lambda x: tf.math.real(tf.linalg.eigvalsh(x)),
    "eig": tf.linalg.eig,
    "eigvals": tf.linalg.eigvals,
}
