from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.layout import each_shift, flattened_shape, from_front, named_axes
from xref_adapters.tf_adapter.arguments import integers

tnp = tf.experimental.numpy


def _squeeze(x: Any, *, axis: Any) -> Any:
    # To TensorFlow no axes means all of them.
    return tf.identity(x) if axis == [] else tf.squeeze(x, axis)


def _permute_dims(x: Any, *, axes: list[int]) -> Any:
    return tf.transpose(x, integers([from_front(axis, len(x.shape)) for axis in axes]))


def _roll(x: Any, *, shift: Any, axis: Any) -> Any:
    shifts, axes = map(integers, each_shift(shift, axis))
    if axis is None:
        return tf.reshape(tf.roll(tf.reshape(x, [-1]), shifts, axes), tf.shape(x))
    return tf.roll(x, shifts, axes)


def _tile(x: Any, *, repetitions: list[int]) -> Any:
    extra = len(repetitions) - len(x.shape)
    aligned = tf.reshape(x, [1] * extra + list(x.shape)) if extra > 0 else x
    return tf.tile(aligned, tf.constant([1] * -extra + repetitions, tf.int32))


def _broadcast_arrays(tensors: list[Any]) -> list[Any]:
    shape = tf.shape(tensors[0])
    for x in tensors[1:]:
        shape = tf.broadcast_dynamic_shape(shape, tf.shape(x))
    return [tf.broadcast_to(x, shape) for x in tensors]


def _rot90(x: Any, *, k: int, axes: list[int] | None) -> Any:
    need(axes is None or len(axes) == 2)
    return tnp.rot90(x, k, (0, 1) if axes is None else tuple(axes))


def _reverse_sequence(x: Any, lengths: Any, **axes: int) -> Any:
    counted = {name: from_front(axis, len(x.shape)) for name, axis in axes.items()}
    return tf.reverse_sequence(x, lengths, **counted)


BINDINGS: Bindings = {
    "asarray": tf.identity,
    "broadcast_to": lambda x, *, shape: tf.broadcast_to(x, tf.constant(shape, tf.int32)),
    "broadcast_arrays": composite(_broadcast_arrays),
    "reshape": lambda x, *, shape: tf.reshape(x, integers(shape)),
    "flatten": lambda x, **ends: tf.reshape(x, flattened_shape(x, **ends)),
    "expand_dims": tf.expand_dims,
    "squeeze": _squeeze,
    "permute_dims": _permute_dims,
    "moveaxis": tnp.moveaxis,
    "swapaxes": tnp.swapaxes,
    "matrix_transpose": tf.linalg.matrix_transpose,
    "flip": lambda x, *, axis: tf.reverse(x, integers(named_axes(axis, len(x.shape)))),
    "roll": _roll,
    "rot90": _rot90,
    "tile": _tile,
    "repeat": tf.repeat,
    "reverse_sequence": _reverse_sequence,
}
