"""Layout routes that frameworks share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.attributes import axes as as_tuple
from xref_adapters.common.attributes import listed


def permuted(xp: Any, x: Any, order: Sequence[int]) -> Any:
    # PyTorch's transpose exchanges two axes.
    return (xp.permute if hasattr(xp, "permute") else xp.transpose)(x, tuple(order))


def from_front(axis: int, rank: int) -> int:
    need(-rank <= axis < rank)
    return axis % rank


def named_axes(axis: Any, rank: int) -> list[int]:
    return list(range(rank) if axis is None else listed(axis))


def each_shift(shift: Any, axis: Any) -> tuple[list[int], list[int]]:
    axes = axis if isinstance(axis, list) else [axis or 0]
    return shift if isinstance(shift, list) else [shift] * len(axes), axes


def flattened_shape(x: Any, start_dim: int, end_dim: int) -> list[int]:
    shape = list(x.shape) or [1]
    first, last = from_front(start_dim, len(shape)), from_front(end_dim, len(shape))
    need(first <= last)
    return [*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]]


def reverse_sequence(xp: Any, x: Any, lengths: Any, *, seq_axis: int, batch_axis: int) -> Any:
    axes = from_front(batch_axis, x.ndim), from_front(seq_axis, x.ndim)
    batch, size = (x.shape[axis] for axis in axes)
    ends = np.asarray(lengths).astype(np.int64)
    need(ends.shape == (batch,) and ((ends >= 0) & (ends <= size)).all())
    steps, ends = np.arange(size), ends[:, None]
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    reversed_ = xp.moveaxis(x, axes, (0, 1))[np.arange(batch)[:, None], sources]
    return xp.moveaxis(reversed_, (0, 1), axes)


def numpy_like(xp: Any) -> Bindings:
    return {
        "asarray": lambda x: xp.asarray(x, copy=True),
        "broadcast_to": lambda x, *, shape: xp.broadcast_to(x, shape),
        "broadcast_arrays": lambda tensors: xp.broadcast_arrays(*tensors),
        "reshape": lambda x, *, shape: xp.reshape(x, shape),
        "flatten": lambda x, **ends: xp.reshape(x, flattened_shape(x, **ends)),
        "expand_dims": lambda x, *, axis: xp.expand_dims(x, axis),
        "squeeze": lambda x, *, axis: xp.squeeze(x, as_tuple(axis)),
        "permute_dims": lambda x, *, axes: xp.transpose(x, axes),
        "moveaxis": lambda x, *, source, destination: xp.moveaxis(x, source, destination),
        "swapaxes": lambda x, *, axis1, axis2: xp.swapaxes(x, axis1, axis2),
        "matrix_transpose": lambda x: xp.matrix_transpose(x),
        "flip": lambda x, *, axis: xp.flip(x, as_tuple(axis)),
        "roll": lambda x, *, shift, axis: xp.roll(x, as_tuple(shift), as_tuple(axis)),
        "rot90": lambda x, *, k, axes: xp.rot90(x, k, (0, 1) if axes is None else tuple(axes)),
        "tile": lambda x, *, repetitions: xp.tile(x, tuple(repetitions)),
        "repeat": lambda x, *, repeats, axis: xp.repeat(x, np.asarray(repeats, int), axis),
        "reverse_sequence": composite(lambda *given, **axes: reverse_sequence(xp, *given, **axes)),
    }
