"""TensorFlow's routes for the operators that reshape, slice, pad and create tensors."""

from dataclasses import replace
from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common import layout as shared
from xref_adapters.common.attributes import from_front, named_axes
from xref_adapters.common.wrappers import native_if, own
from xref_adapters.tf_adapter import xp

tnp = tf.experimental.numpy


def _integers(values: Any) -> Any:
    return tf.constant(values, tf.int64)


def _squeeze(x: Any, *, axis: Any) -> Any:
    # To TensorFlow no axes means all of them.
    return tf.identity(x) if axis == [] else tf.squeeze(x, axis)


def _permute_dims(x: Any, *, axes: list[int]) -> Any:
    return tf.transpose(x, _integers([from_front(axis, len(x.shape)) for axis in axes]))


def _roll(x: Any, *, shift: Any, axis: Any) -> Any:
    shifts, axes = map(_integers, shared.each_shift(shift, axis))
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


def _concat(tensors: list[Any], *, axis: int | None) -> Any:
    return tf.concat([tf.reshape(x, [-1]) for x in tensors] if axis is None else tensors, axis or 0)


def _strided_slice_update(x: Any, values: Any, **attrs: Any) -> Any:
    places = {name: attrs.pop(name) for name in ("begin", "end", "strides")}
    places["strides"] = places["strides"] or [1] * len(places["begin"])
    lists = {name: _integers(numbers) for name, numbers in places.items()}
    return tf.raw_ops.TensorStridedSliceUpdate(input=x, value=values, **lists, **attrs)


def _strided_slice(x: Any, *, begin: Any, end: Any, strides: Any, **masks: int) -> Any:
    steps = [1] * len(begin) if strides is None else strides
    return tf.strided_slice(x, _integers(begin), _integers(end), _integers(steps), **masks)


def _pad(x: Any, paddings: list[list[int]], mode: str = "constant", value: float = 0) -> Any:
    need(mode not in ("replicate", "circular"))
    widths = tf.constant(paddings, tf.int32) if paddings else tf.zeros([0, 2], tf.int32)
    return tf.pad(x, widths, mode, xp.asarray(value, x.dtype))


_BLOCKS = shared.block_composites(xp, xp.pad)


def _depth_first(rearrange: Any, x: Any, *, block_size: int, mode: str, data_format: str) -> Any:
    need(mode == "DCR" and block_size != 1)
    if data_format == "NHWC":
        return rearrange(x, block_size)
    need(len(x.shape) == 4)
    return xp.moveaxis(rearrange(xp.moveaxis(x, 1, 3), block_size), 3, 1)


def _depth_routes(name: str, rearrange: Any) -> list[Any]:
    why = "its own function has only mode DCR, and no block of 1"
    return [partial(_depth_first, rearrange), replace(_BLOCKS[name], why=why)]


def _diag_embed(x: Any, *, offset: int, axis1: int, axis2: int) -> Any:
    need((axis1 - axis2) % (len(x.shape) + 1))
    matrices = tf.linalg.diag(x, k=offset, padding_value=xp.asarray(0, x.dtype))
    return tnp.moveaxis(matrices, (-2, -1), (axis1, axis2))


def _band_part(x: Any, *, num_lower: int, num_upper: int) -> Any:
    need(len(x.shape) >= 2)
    return tf.linalg.band_part(x, min(num_lower, x.shape[-2]), min(num_upper, x.shape[-1]))


def _full(*, shape: Any, fill_value: float, dtype: Any) -> Any:
    return tf.fill(_integers(shape), xp.asarray(fill_value, dtype))


def _eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    need(k == 0)
    return tf.eye(n_rows, n_cols, dtype=tf.as_dtype(dtype))


def _shifted_eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    columns = tf.range(n_rows if n_cols is None else n_cols)
    return tf.cast(columns - tf.range(n_rows)[:, None] == k, dtype)


def _arange(*, start: float, stop: float | None, step: float, dtype: str) -> Any:
    arguments = (*shared.span(start, stop), step)
    if (kind := tf.as_dtype(dtype)).is_integer:  # the arguments must be of the result's dtype
        need(all(kind.min <= number <= kind.max and number % 1 == 0 for number in arguments))
    return tf.range(*(xp.asarray(number, dtype) for number in arguments))


def _linspace(*, start: float, stop: float, num: int, endpoint: bool, dtype: str) -> Any:
    need(tf.as_dtype(dtype).is_floating and (endpoint or num >= 0))
    return tf.linspace(xp.asarray(start, dtype), xp.asarray(stop, dtype), num + (not endpoint))[
        :num
    ]


BINDINGS: Bindings = {
    "asarray": tf.identity,
    "broadcast_to": lambda x, *, shape: tf.broadcast_to(x, tf.constant(shape, tf.int32)),
    "broadcast_arrays": [
        lambda tensors: tf.experimental.numpy.broadcast_arrays(*tensors),
        composite(_broadcast_arrays, "its NumPy API knows only NumPy's own dtypes"),
    ],
    "reshape": lambda x, *, shape: tf.reshape(x, _integers(shape)),
    "flatten": lambda x, **ends: tf.reshape(x, shared.flattened_shape(x, **ends)),
    "expand_dims": tf.expand_dims,
    "squeeze": _squeeze,
    "permute_dims": _permute_dims,
    **own(tnp, "moveaxis swapaxes"),
    "matrix_transpose": tf.linalg.matrix_transpose,
    "flip": lambda x, *, axis: tf.reverse(x, _integers(named_axes(axis, len(x.shape)))),
    "roll": _roll,
    "rot90": _rot90,
    "tile": _tile,
    "repeat": tf.repeat,
    "reverse_sequence": _reverse_sequence,
    "concat": _concat,
    "stack": tf.stack,
    "unstack": tf.unstack,
    "split": lambda x, *, sizes, axis: tf.split(x, shared.piece_sizes(x, sizes, axis), axis),
    "chunk": composite(
        lambda x, *, chunks, axis: tf.split(x, shared.chunk_sizes(x, chunks, axis), axis)
    ),
    "narrow": shared.narrow,
    "slice": lambda x, *, begin, size: tf.slice(x, _integers(begin), _integers(size)),
    "strided_slice": _strided_slice,
    "strided_slice_update": _strided_slice_update,
    "as_strided": composite(partial(shared.as_strided, xp)),
    "pad": [
        partial(shared.torch_style, _pad),
        composite(
            partial(shared.torch_style, partial(shared.copied_edges, xp.take)),
            "its pad neither replicates nor wraps",
        ),
    ],
    "constant_pad": _pad,
    "mirror_pad": _pad,
    **_BLOCKS,
    "depth_to_space": _depth_routes("depth_to_space", tf.nn.depth_to_space),
    "space_to_depth": _depth_routes("space_to_depth", tf.nn.space_to_depth),
    "space_to_batch_nd": tf.space_to_batch_nd,
    "batch_to_space_nd": tf.batch_to_space,
    **own(tnp, "diagonal tril triu"),
    "matrix_band_part": _band_part,
    "diag": lambda x, *, offset: tnp.diag(x, offset),
    "diagflat": lambda x, *, offset: tnp.diagflat(x, offset),
    "diag_embed": _diag_embed,
    **own(tf.linalg, "tensor_diag tensor_diag_part", matrix_set_diag="set_diag"),
    "zeros": lambda *, shape, dtype: tf.zeros(shape, tf.as_dtype(dtype)),
    "ones": lambda *, shape, dtype: tf.ones(shape, tf.as_dtype(dtype)),
    "full": _full,
    "zeros_like": lambda x, *, dtype: tf.zeros_like(x, dtype and tf.as_dtype(dtype)),
    "ones_like": lambda x, *, dtype: tf.ones_like(x, dtype and tf.as_dtype(dtype)),
    "full_like": lambda x, *, fill_value, dtype: _full(
        shape=list(x.shape), fill_value=fill_value, dtype=dtype or x.dtype
    ),
    "eye": [_eye, composite(_shifted_eye, "its eye has only the main diagonal")],
    "meshgrid": lambda vectors, *, indexing: tf.meshgrid(*vectors, indexing=indexing),
    "arange": _arange,
    "linspace": native_if(
        lambda *, endpoint, **_: endpoint, _linspace, "its linspace always reaches the stop"
    ),
}
