from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.tf_adapter.guards import native_if


def _solve(x: Any, b: Any) -> Any:
    if b.shape.rank == 1:
        return _solve(x, b[:, None])[..., 0]
    batch = tf.broadcast_static_shape(x.shape[:-2], b.shape[:-2])
    return tf.linalg.solve(*(tf.broadcast_to(t, batch + t.shape[-2:]) for t in (x, b)))


def _solve_triangular(x: Any, b: Any, *, upper: bool, left: bool, unitriangular: bool) -> Any:
    need(left and not unitriangular)
    return tf.linalg.triangular_solve(x, b, lower=not upper)


def _any_triangular(x: Any, b: Any, *, upper: bool, left: bool, unitriangular: bool) -> Any:
    need((unitriangular or not left) and min(x.shape.rank, b.shape.rank) >= 2)
    if unitriangular:
        x = tf.linalg.set_diag(x, tf.ones(x.shape[:-1], x.dtype))
    if left:
        return tf.linalg.triangular_solve(x, b, lower=not upper)
    adjoint = tf.linalg.triangular_solve(x, tf.linalg.adjoint(b), lower=not upper, adjoint=True)
    return tf.linalg.adjoint(adjoint)


def _slogdet(x: Any) -> Any:
    """The logarithm of a complex determinant's magnitude comes as a complex number."""
    sign, logarithm = tf.linalg.slogdet(x)
    return sign, tf.math.real(logarithm)


def _logdet(x: Any) -> Any:
    sign, logarithm = tf.linalg.slogdet(x)
    return tf.where(sign < 0, tf.constant(float("nan"), logarithm.dtype), logarithm)


def _matrix_power(x: Any, *, n: int) -> Any:
    need(x.shape.rank >= 2 and x.shape[-1] == x.shape[-2])
    if n == 0:
        return tf.eye(x.shape[-1], batch_shape=x.shape[:-2].as_list(), dtype=x.dtype)
    power = base = tf.linalg.inv(x) if n < 0 else x
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return power


BINDINGS: Bindings = {
    "solve": native_if(
        lambda x, b: b.shape.rank > 1 and x.shape[:-2] == b.shape[:-2],
        _solve,
        "its solve takes no vectors and does not broadcast",
    ),
    "solve_triangular": [
        _solve_triangular,
        composite(_any_triangular, "it solves from the left, and reads the diagonal"),
    ],
    "inv": tf.linalg.inv,
    "det": tf.linalg.det,
    "slogdet": _slogdet,
    "logdet": composite(_logdet, "tf.linalg.logdet is not NaN for every negative determinant"),
    "matrix_power": composite(_matrix_power),
}
