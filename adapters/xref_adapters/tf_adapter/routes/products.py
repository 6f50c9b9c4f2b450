from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.products import batched, need_equal_vectors, of_ranks
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.guards import native_if


def matmul(x: Any, y: Any) -> Any:
    """tf.matmul takes no vectors, so they become matrices for the call."""
    left, right = x[None] if x.shape.rank == 1 else x, y[:, None] if y.shape.rank == 1 else y
    added = [-2] * (x.shape.rank == 1) + [-1] * (y.shape.rank == 1)
    product = tf.matmul(left, right)
    return tf.squeeze(product, added) if added else product


def _vecdot(x: Any, y: Any, *, axis: int) -> Any:
    need_equal_vectors(x, y, axis)
    rows, columns = xp.moveaxis(tf.math.conj(x), axis, -1), xp.moveaxis(y, axis, -1)
    return tf.matmul(rows[..., None, :], columns[..., None])[..., 0, 0]


def _cross(x: Any, y: Any, *, axis: int) -> Any:
    need_equal_vectors(x, y, axis)
    shape = tf.broadcast_static_shape(x.shape, y.shape)
    vectors = (xp.moveaxis(tf.broadcast_to(t, shape), axis, -1) for t in (x, y))
    return xp.moveaxis(tf.linalg.cross(*vectors), -1, axis)


def _trace(x: Any, *, offset: int) -> Any:
    return tf.linalg.trace(x[..., max(-offset, 0) :, max(offset, 0) :] if offset else x)


BINDINGS: Bindings = {
    "matmul": native_if(
        lambda x, y: 1 not in (x.shape.rank, y.shape.rank), matmul, "its matmul takes no vectors"
    ),
    "dot": of_ranks(lambda x, y: tf.tensordot(x, y, 1), 1, 1),
    "vdot": composite(of_ranks(lambda x, y: tf.tensordot(tf.math.conj(x), y, 1), 1, 1)),
    "mv": of_ranks(tf.linalg.matvec, 2, 1),
    "mm": of_ranks(tf.matmul, 2, 2),
    "bmm": batched(tf.matmul),
    "outer": of_ranks(tf.experimental.numpy.outer, 1, 1),
    "kron": tf.experimental.numpy.kron,
    "vecdot": composite(_vecdot),
    "cross": native_if(
        lambda x, y, *, axis: x.shape == y.shape, _cross, "its cross does not broadcast"
    ),
    "tensordot": tf.tensordot,
    "trace": native_if(lambda x, *, offset: not offset, _trace, "its trace has no offset"),
}
