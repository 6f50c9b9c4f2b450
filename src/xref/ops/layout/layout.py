"""Operators that reshape, reorder or repeat the elements of a tensor."""

import math
from itertools import zip_longest
from math import nan

import numpy as np

from xref.ops.common.copying import along, backward_of_linear, flat, moving, result_shape
from xref.ops.common.samples import BOX, EMPTY, MATRIX, RANK_9, TWO_BY_THREE
from xref.ops.common.tilings import beside_axis, of_reshape, permuted, swapped
from xref.spec import Array, Example, Input, Sample, Value, m
from xref.spec.checks import axes_of, axis_of, broadcast, require
from xref.spec.draw import Draw
from xref.spec.signature import Axis, Index, Raw, Sizes

FAMILY = "layout"
_TRANSPOSED = [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]


@moving(
    [
        Sample(BOX),
        Sample(()).edge("scalar"),
        Sample(EMPTY).edge("empty"),
        Sample(RANK_9).edge("rank 9"),
    ],
    aliases=["clone", "copy", "identity", "tensor_move", "tensor_redirect"],
    examples=[Example([-0.0, nan, 2.0], gives=[-0.0, nan, 2.0])],
)
def asarray(x: Value) -> Value:
    """A copy of x."""
    return x


@moving(
    [
        Sample((3, 1), shape=[2, 3, 4]),
        Sample((), shape=[2, 3]).edge("scalar"),
        Sample((1, 3), shape=[0, 3]).edge("empty"),
        Sample((2, 1) * 3, shape=[2] * 6).edge("alternating broadcast of rank 6"),
        Sample((2, 1) * 4 + (2,), shape=[2] * 9).edge("alternating broadcast of rank 9"),
        Sample((1, 2), shape=[4099, 2]).edge("many copies"),
        Sample((3, 2), shape=[3, 4]).invalid("a size that cannot stretch"),
    ],
    aliases=["expand"],
    examples=[Example([[1.0], [2.0]], shape=[2, 2], gives=[[1.0, 1.0], [2.0, 2.0]])],
)
def broadcast_to(x: Value, *, shape: list[int]) -> Value:
    """x repeated along its axes of size 1, and along new leading axes, to fill shape."""
    fits = broadcast(x.shape, result_shape(shape)) == tuple(shape)
    require(fits, f"shape {list(x.shape)} does not broadcast to {shape}")
    return x.broadcast_to(shape)


@moving(
    [
        Sample([(3, 1, 5), (4, 1)]),
        Sample([BOX, (), (5,)]),
        Sample([EMPTY, (5,)]).edge("empty"),
        Sample([(2, 1) * 3, (1, 2) * 3]).edge("alternating broadcast of rank 6"),
        Sample([BOX, MATRIX]).invalid("shapes that do not broadcast"),
    ],
    aliases=["broadcast_tensors"],
    examples=[Example(([1.0, 2.0], 3.0), gives=([1.0, 2.0], [3.0, 3.0]))],
)
def broadcast_arrays(tensors: list[Raw]) -> list[Array]:
    """Each tensor, in its own dtype, broadcast to the shape that they have together."""
    shape = result_shape(broadcast(*(x.shape for x in tensors)))
    return [np.broadcast_to(x, shape) for x in tensors]


@moving(
    [
        Sample(BOX, shape=[6, 10]),
        Sample(BOX, shape=[-1, 2, 3]),
        Sample((1, 1), shape=[]).edge("to a scalar"),
        Sample(EMPTY, shape=[5, -1]).edge("empty"),
        Sample(BOX, shape=[7, -1]).invalid("another number of elements"),
        Sample(BOX, shape=[-1, -1]).invalid("two sizes to infer"),
    ],
    aliases=["view"],
    examples=[Example(TWO_BY_THREE, shape=[-1, 2], gives=[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])],
    tiling=of_reshape,
)
def reshape(x: Value, *, shape: list[int]) -> Value:
    """The elements of x, in row-major order, in another shape. One size may be -1, to infer."""
    require(shape.count(-1) <= 1, "only one size can be -1")
    known = math.prod(result_shape([1 if size == -1 else size for size in shape]))
    fits = known > 0 and x.size % known == 0 if -1 in shape else known == x.size
    require(fits, f"shape {shape} does not hold {x.size} elements")
    return x.reshape(*shape)


@moving(
    [
        Sample(BOX),
        Sample(BOX, start_dim=1),
        Sample(BOX, end_dim=-2),
        Sample(()).edge("scalar"),
        Sample(EMPTY, start_dim=1).edge("empty"),
        Sample(BOX, start_dim=2, end_dim=1).invalid("an end before the start"),
    ],
    aliases=["ravel"],
    examples=[Example([TWO_BY_THREE], start_dim=1, gives=[[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]])],
)
def flatten(x: Value, *, start_dim: int = 0, end_dim: int = -1) -> Value:
    """x with the axes from start_dim to end_dim merged into one. A scalar becomes a vector."""
    first, last = (axis_of(axis, max(x.ndim, 1)) for axis in (start_dim, end_dim))
    require(first <= last, "start_dim must not come after end_dim")
    return x.reshape(*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :])


@moving(
    [
        Sample(BOX),
        Sample(BOX, axis=-1),
        Sample(BOX, axis=2),
        Sample(()).edge("scalar"),
        Sample(EMPTY).edge("empty"),
        Sample(BOX, axis=4).invalid("axis out of range"),
    ],
    aliases=["unsqueeze"],
    examples=[Example([1.0, 2.0], axis=-1, gives=[[1.0], [2.0]])],
)
def expand_dims(x: Value, *, axis: int = 0) -> Value:
    """x with a new axis of size 1, which is this axis of the result."""
    axis = axis_of(axis, x.ndim + 1)
    return x.reshape(*x.shape[:axis], 1, *x.shape[axis:])


@moving(
    [
        Sample((1, 4, 1), axis=0),
        Sample((1, 4, 1), axis=[0, -1]),
        Sample((1, 4, 1)),
        Sample((1, 4, 1), axis=[]).edge("no axes"),
        Sample((1, 0), axis=0).edge("empty"),
        Sample(RANK_9, axis=[1, 7]).edge("rank 9"),
        Sample((1, 4, 1), axis=1).invalid("an axis whose size is not 1"),
    ],
    examples=[Example([[[1.0], [2.0]]], axis=0, gives=[[1.0], [2.0]])],
)
def squeeze(x: Value, *, axis: Axis = None) -> Value:
    """x without these axes of size 1, or without all such axes."""
    axes = axes_of(axis, x.ndim)
    require(axis is None or all(x.shape[n] == 1 for n in axes), "only an axis of size 1 can go")
    return x.reshape(*(size for n, size in enumerate(x.shape) if size != 1 or n not in axes))


@moving(
    [
        Sample(BOX, axes=[2, 0, 1]),
        Sample(BOX, axes=[0, -1, 1]),
        Sample((19, 35), axes=[1, 0]),
        Sample((), axes=[]).edge("scalar"),
        Sample(EMPTY, axes=[2, 0, 1]).edge("empty"),
        Sample((2,) * 9, axes=[8, 6, 4, 2, 0, 7, 5, 3, 1]).edge("rank 9"),
        Sample(BOX, axes=[0, 1, 1]).invalid("an axis twice"),
    ],
    aliases=["transpose", "permute"],
    examples=[Example([TWO_BY_THREE], axes=[2, 0, 1], gives=[[row] for row in _TRANSPOSED])],
    tiling=lambda x, *, axes: permuted(x, axes_of(axes, x.ndim)),
)
def permute_dims(x: Value, *, axes: list[int]) -> Value:
    """x with its axes reordered: axis n of the result is axis axes[n] of x."""
    require(len(axes) == x.ndim, f"axes must name all {x.ndim} axes")
    return x.moveaxis(axes_of(axes, x.ndim), range(x.ndim))


@moving(
    [
        Sample(BOX, source=0, destination=-1),
        Sample(BOX, source=[2, 0], destination=[0, 2]),
        Sample(BOX, source=[0, 1], destination=[2, 0]),
        Sample(EMPTY, source=1, destination=0).edge("empty"),
        Sample(RANK_9, source=4, destination=0).edge("rank 9"),
        Sample(BOX, source=[0, 1], destination=[2, 2]).invalid("a destination twice"),
    ],
    aliases=["movedim"],
    examples=[
        Example([TWO_BY_THREE], source=-1, destination=0, gives=[[row] for row in _TRANSPOSED])
    ],
)
def moveaxis(x: Value, *, source: Sizes, destination: Sizes) -> Value:
    """x with the source axes moved to their destinations and the others left in order."""
    old, new = axes_of(source, x.ndim), axes_of(destination, x.ndim)
    require(len(old) == len(new), "source and destination must name as many axes")
    return x.moveaxis(old, new)


@moving(
    [
        Sample(BOX, axis1=0, axis2=-1),
        Sample(BOX, axis1=1, axis2=1),
        Sample(EMPTY, axis1=0, axis2=1).edge("empty"),
        Sample(BOX, axis1=0, axis2=3).invalid("axis out of range"),
    ],
    aliases=["swapdims"],
    examples=[Example(TWO_BY_THREE, axis1=0, axis2=1, gives=_TRANSPOSED)],
    tiling=lambda x, *, axis1, axis2: swapped(x, axis1, axis2),
)
def swapaxes(x: Value, *, axis1: int, axis2: int) -> Value:
    """x with two axes exchanged."""
    if not x.ndim and {axis1, axis2} <= {0, -1}:
        return x
    return x.swapaxes(axis_of(axis1, x.ndim), axis_of(axis2, x.ndim))


@moving(
    [
        Sample(BOX),
        Sample((19, 35)),
        Sample(EMPTY).edge("empty"),
        Sample(RANK_9).edge("rank 9"),
        Sample((5,)).invalid("a vector"),
    ],
    examples=[Example(TWO_BY_THREE, gives=_TRANSPOSED)],
    tiling=lambda x: swapped(x, -1, -2),
)
def matrix_transpose(x: Value) -> Value:
    """x with its last two axes exchanged, and not conjugated."""
    require(x.ndim >= 2, "x must have at least two axes")
    return x.swapaxes(-1, -2)


@moving(
    [
        Sample(BOX, axis=-1),
        Sample(BOX, axis=[0, 2]),
        Sample(BOX),
        Sample(BOX, axis=[]).edge("no axes"),
        Sample(()).edge("scalar"),
        Sample(EMPTY, axis=1).edge("empty"),
        Sample(RANK_9, axis=[0, 4]).edge("rank 9"),
        Sample(BOX, axis=3).invalid("axis out of range"),
    ],
    aliases=["reverse", "reverse_v2"],
    examples=[Example(TWO_BY_THREE, axis=1, gives=[[3.0, 2.0, 1.0], [6.0, 5.0, 4.0]])],
    tiling=beside_axis,
)
def flip(x: Value, *, axis: Axis = None) -> Value:
    """x in reverse order along these axes, or along all."""
    axes = axes_of(axis, x.ndim)
    return m.move(lambda array: np.flip(array, axes), x)


@moving(
    [
        Sample(BOX, shift=2, axis=-1),
        Sample(BOX, shift=[-1, 13], axis=[0, 2]),
        Sample(BOX, shift=1, axis=[0, 1]),
        Sample(BOX, shift=7),
        Sample((), shift=1).edge("scalar"),
        Sample(EMPTY, shift=1, axis=1).edge("empty"),
        Sample(BOX, shift=2**32 + 1, axis=2).edge("a shift beyond 32 bits"),
        Sample(BOX, shift=[1, 2], axis=[0, 1, 2]).invalid("fewer shifts than axes"),
    ],
    examples=[
        Example(TWO_BY_THREE, shift=1, gives=[[6.0, 1.0, 2.0], [3.0, 4.0, 5.0]]),
        Example(TWO_BY_THREE, shift=-1, axis=1, gives=[[2.0, 3.0, 1.0], [5.0, 6.0, 4.0]]),
    ],
    tiling=beside_axis,
)
def roll(x: Value, *, shift: Sizes, axis: Axis = None) -> Value:
    """x shifted towards higher indices, wrapping around. With no axis it shifts as if flattened."""
    axes = axis if isinstance(axis, list) else [axis or 0]
    shifts = shift if isinstance(shift, list) else [shift] * len(axes)
    require(len(shifts) == len(axes), "shift must be one number, or one for each axis")
    rolled = flat(x) if axis is None else x
    for step, one in zip(shifts, axes, strict=True):
        one = axis_of(one, rolled.ndim)
        size = rolled.shape[one]
        rolled = rolled[along(one, np.roll(np.arange(size), step % max(size, 1)))]
    return rolled.reshape(*x.shape)


@moving(
    [
        Sample(BOX),
        *(Sample(BOX, k=k, axes=[2, 1]) for k in (2, -1, 4, 5)),
        Sample(EMPTY).edge("empty"),
        Sample(BOX, axes=[1, 1]).invalid("an axis twice"),
    ],
    examples=[Example(TWO_BY_THREE, gives=[[3.0, 6.0], [2.0, 5.0], [1.0, 4.0]])],
)
def rot90(x: Value, *, k: int = 1, axes: list[int] | None = None) -> Value:
    """x turned by k right angles from the first of two axes towards the second, 0 and 1 if none."""
    plane = axes_of([0, 1] if axes is None else axes, x.ndim)
    require(len(plane) == 2, "axes must name two axes")
    return m.move(lambda array: np.rot90(array, k, (plane[0], plane[1])), x)


@moving(
    [
        Sample(MATRIX, repetitions=[2, 3]),
        Sample(MATRIX, repetitions=[2]),
        Sample(MATRIX, repetitions=[2, 1, 2]),
        Sample((), repetitions=[3]).edge("scalar"),
        Sample(MATRIX, repetitions=[0, 2]).edge("no copies"),
        Sample(RANK_9, repetitions=[1, 2] * 4).edge("rank 9"),
        Sample((2,), repetitions=[4099]).edge("many copies"),
        Sample(MATRIX, repetitions=[-1, 1]).invalid("a negative count"),
    ],
    examples=[Example([1.0, 2.0], repetitions=[2, 2], gives=[[1.0, 2.0, 1.0, 2.0]] * 2)],
)
def tile(x: Value, *, repetitions: list[int]) -> Value:
    """Copies of x side by side. The shorter of its shape and repetitions gains leading ones."""
    require(min(repetitions, default=0) >= 0, "repetitions must not be negative")
    pairs = zip_longest(x.shape[::-1], repetitions[::-1], fillvalue=1)
    result_shape([size * count for size, count in pairs][::-1])
    return m.move(lambda array: np.tile(array, repetitions), x)


@moving(
    [
        Sample(MATRIX, repeats=3, axis=-1),
        Sample(MATRIX, repeats=[2, 0, 1, 4, 1], axis=0),
        Sample(MATRIX, repeats=2),
        Sample(MATRIX, repeats=[2], axis=0),
        Sample((), repeats=3).edge("scalar"),
        Sample(MATRIX, repeats=0, axis=1).edge("no copies"),
        Sample((2,), repeats=4099).edge("many copies"),
        Sample(MATRIX, repeats=[1, 2], axis=0).invalid("fewer counts than elements"),
    ],
    aliases=["repeat_interleave"],
    examples=[Example([1.0, 2.0, 3.0], repeats=[2, 0, 1], gives=[1.0, 1.0, 3.0])],
)
def repeat(x: Value, *, repeats: Sizes, axis: int | None = None) -> Value:
    """Each element along an axis, or of the flattened x, repeated in place so many times."""
    x, axis = (flat(x), 0) if axis is None else (x, axis_of(axis, x.ndim))
    counts, size = [repeats] if isinstance(repeats, int) else repeats, x.shape[axis]
    require(len(counts) in (1, size), f"repeats needs 1 or {size} values, not {len(counts)}")
    require(min(counts, default=0) >= 0, "repeats must not be negative")
    length = sum(counts) if len(counts) == size else counts[0] * size
    result_shape([*x.shape[:axis], length, *x.shape[axis + 1 :]])
    return x[along(axis, np.repeat(np.arange(size), np.array(counts, int)))]


def _sequence_lengths(draw: Draw) -> Array:
    return draw.below(draw.shapes["x"][draw.attrs["seq_axis"]] + 1)


@moving(
    [
        Sample(BOX, (3,)),
        Sample(BOX, (5,), seq_axis=0, batch_axis=2),
        Sample(EMPTY, (3,)).edge("empty"),
        Sample(BOX, Input((3,), fill=5)).invalid("a length above the size"),
    ],
    domain={"lengths": _sequence_lengths},
    examples=[Example(TWO_BY_THREE, [2, 3], gives=[[2.0, 1.0, 3.0], [6.0, 5.0, 4.0]])],
)
def reverse_sequence(x: Value, lengths: Index, *, seq_axis: int = 1, batch_axis: int = 0) -> Value:
    """x with the first lengths[n] elements along seq_axis reversed in slice n of batch_axis."""
    axes = axes_of([batch_axis, seq_axis], x.ndim)
    front = x.moveaxis(axes, (0, 1))
    batch, size = front.shape[:2]
    require(lengths.shape == (batch,), f"lengths must have shape [{batch}]")
    require(((lengths >= 0) & (lengths <= size)).all(), f"a length is outside 0 to {size}")
    steps, ends = np.arange(size), lengths[:, None]
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    return front[np.arange(batch)[:, None], sources].moveaxis((0, 1), axes)


GRADIENTS = [backward_of_linear(op) for op in (broadcast_to, tile, repeat, roll)]
