"""Joining tensors, and cutting pieces out of one."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from xref.ops.common.copying import (
    along,
    backward_of_linear,
    flat,
    joined,
    moving,
    places,
    result_shape,
)
from xref.ops.common.samples import BOX, EMPTY, MATRIX, RANK_9
from xref.ops.common.tilings import beside_axis
from xref.spec import Example, Input, Invalid, Sample, Sizes, Value, axis_of, broadcast, m, require

FAMILY = "slicing"
_FIVE = [0.0, 1.0, 2.0, 3.0, 4.0]
_along_axis = partial(moving, tiling=beside_axis)


@_along_axis(
    [
        Sample([BOX, (3, 2, 5), BOX], axis=1),
        Sample([BOX, BOX]),
        Sample([BOX, BOX], axis=-1),
        Sample([BOX, MATRIX], axis=None),
        Sample([BOX]).edge("one tensor"),
        Sample([BOX, EMPTY], axis=1).edge("an empty tensor"),
        Sample([RANK_9, RANK_9], axis=4).edge("rank 9"),
        Sample([BOX, Input(BOX, "float64")]).edge("mixed dtypes").only(["float32"]),
        Sample([BOX, (3, 2, 5)]).invalid("other sizes that differ"),
    ],
    promotes=True,
    aliases=["cat", "concatenate", "concat_d", "concat_v2"],
    examples=[Example(([[1.0]], [[2.0, 3.0]]), axis=1, gives=[[1.0, 2.0, 3.0]])],
)
def concat(tensors: list[Value], *, axis: int | None = 0) -> Value:
    """The tensors joined along an axis that they have. With no axis they are flattened first."""
    if axis is None:
        return m.concat([flat(x) for x in tensors])
    return joined(tensors, axis_of(axis, tensors[0].ndim))


@moving(
    [
        Sample([MATRIX] * 3),
        Sample([MATRIX] * 3, axis=-1),
        Sample([BOX] * 2, axis=1),
        Sample([(), ()]).edge("scalars"),
        Sample([EMPTY] * 2).edge("empty"),
        Sample([RANK_9] * 2, axis=4).edge("rank 9"),
        Sample([BOX, (3, 2, 5)]).invalid("shapes that differ"),
    ],
    promotes=True,
    aliases=["pack"],
    examples=[Example(([1.0, 2.0], [3.0, 4.0]), axis=1, gives=[[1.0, 3.0], [2.0, 4.0]])],
)
def stack(tensors: list[Value], *, axis: int = 0) -> Value:
    """Tensors of one shape joined along a new axis."""
    require(len({x.shape for x in tensors}) == 1, "the tensors must have the same shape")
    return m.stack(tensors, axis_of(axis, tensors[0].ndim + 1))


@moving(
    [
        Sample(BOX),
        Sample(BOX, axis=-1),
        Sample((3,)).edge("into scalars"),
        Sample(EMPTY).edge("empty"),
        Sample(BOX, axis=3).invalid("axis out of range"),
    ],
    aliases=["unbind", "unpack"],
    examples=[Example([[1.0, 2.0], [3.0, 4.0]], axis=1, gives=([1.0, 3.0], [2.0, 4.0]))],
)
def unstack(x: Value, *, axis: int = 0) -> list[Value]:
    """The slices of x along an axis, each without that axis."""
    axis = axis_of(axis, x.ndim)
    return [x[along(axis, n)] for n in range(x.shape[axis])]


def _pieces(x: Value, axis: int, cuts: Sequence[int]) -> list[Value]:
    return [x[along(axis, slice(*ends))] for ends in pairwise([0, *cuts, None])]


@_along_axis(
    [
        Sample(MATRIX, sizes=[2, 4, 1], axis=1),
        Sample(MATRIX, sizes=2),
        Sample(MATRIX, sizes=9, axis=-1),
        Sample(MATRIX, sizes=[0, 5, 0]).edge("empty pieces"),
        Sample(EMPTY, sizes=2, axis=1).edge("empty"),
        Sample(RANK_9, sizes=2, axis=4).edge("rank 9"),
        Sample(MATRIX, sizes=[2, 2]).invalid("sizes that do not add up"),
    ],
    aliases=["split_v", "split_with_sizes"],
    examples=[
        Example(_FIVE, sizes=3, gives=([0.0, 1.0, 2.0], [3.0, 4.0])),
        Example(_FIVE, sizes=[1, 4], gives=([0.0], [1.0, 2.0, 3.0, 4.0])),
    ],
)
def split(x: Value, *, sizes: Sizes, axis: int = 0) -> list[Value]:
    """x cut along an axis into pieces of the listed sizes, or of one size and then the rest."""
    axis = axis_of(axis, x.ndim)
    length = x.shape[axis]
    if isinstance(sizes, int):
        require(sizes > 0 or sizes == length, "sizes must be positive")
        return _pieces(x, axis, range(sizes, length, max(sizes, 1)))
    require(min(sizes, default=0) >= 0, "sizes must not be negative")
    require(sum(sizes) == length, f"sizes must add up to {length}")
    return _pieces(x, axis, list(accumulate(sizes[:-1])))[: len(sizes)]


@_along_axis(
    [
        Sample(BOX, chunks=2, axis=1),
        Sample(MATRIX, chunks=3, axis=-1),
        Sample(MATRIX, chunks=4),
        Sample(EMPTY, chunks=2, axis=1).edge("empty"),
        Sample(MATRIX, chunks=0).invalid("no chunks"),
    ],
    examples=[Example(_FIVE, chunks=4, gives=([0.0, 1.0], [2.0, 3.0], [4.0]))],
)
def chunk(x: Value, *, chunks: int, axis: int = 0) -> list[Value]:
    """x cut along an axis into pieces of ceil(size / chunks), which may be fewer than chunks."""
    axis = axis_of(axis, x.ndim)
    require(chunks > 0, "chunks must be positive")
    size = -(-x.shape[axis] // chunks)
    if size == 0:
        return [x] * result_shape([chunks])[0]
    return _pieces(x, axis, range(size, x.shape[axis], size))


@_along_axis(
    [
        Sample(BOX, axis=1, start=1, length=2),
        Sample(BOX, axis=-1, start=-3, length=3),
        Sample(BOX, start=3, length=0).edge("nothing"),
        Sample(RANK_9, axis=4, start=1, length=2).edge("rank 9"),
        Sample(BOX, start=2, length=2).invalid("past the end"),
    ],
    examples=[Example(_FIVE, start=-3, length=2, gives=[2.0, 3.0])],
)
def narrow(x: Value, *, start: int, length: int, axis: int = 0) -> Value:
    """So many elements along an axis, from start, which counts from the end if negative."""
    axis = axis_of(axis, x.ndim)
    size = x.shape[axis]
    start += size if start < 0 else 0
    require(0 <= start <= start + length <= size, f"the piece must lie within 0 to {size}")
    return x[along(axis, slice(start, start + length))]


@moving(
    [
        Sample(BOX, begin=[1, 0, 2], size=[2, 3, 2]),
        Sample(BOX, begin=[0, 1, 2], size=[-1, 1, -1]),
        Sample(BOX, begin=[3, 0, 0], size=[0, 4, 5]).edge("nothing"),
        Sample(RANK_9, begin=[1, 0] * 4 + [1], size=[-1] * 9).edge("rank 9"),
        Sample(BOX, begin=[2, 0, 0], size=[2, 4, 5]).invalid("past the end"),
    ],
    examples=[Example([_FIVE, _FIVE], begin=[1, 2], size=[1, -1], gives=[[2.0, 3.0, 4.0]])],
)
def slice_(x: Value, *, begin: list[int], size: list[int]) -> Value:
    """The block of x with this first corner and these sizes. A size of -1 reaches the end."""
    require(len(begin) == len(size) == x.ndim, f"begin and size need {x.ndim} values")
    block = []
    for first, count, length in zip(begin, size, x.shape, strict=True):
        end = length if count == -1 else first + count
        require(0 <= first <= end <= length, f"the block must lie within {list(x.shape)}")
        block.append(slice(first, end))
    return x[tuple(block)]


@moving(
    [
        Sample(BOX, begin=[0, 1, -4], end=[3, 9, -1], strides=[2, 1, 2]),
        Sample(BOX, begin=[2, 3], end=[0, -9], strides=[-1, -2]),
        Sample(BOX, begin=[1, 1], end=[2, 2], strides=[1, -1], begin_mask=1, end_mask=2),
        Sample(BOX, begin=[0, -1], end=[0, 0], ellipsis_mask=1, shrink_axis_mask=2),
        Sample(BOX, begin=[1, 0, 1], end=[3, 0, 3], new_axis_mask=2),
        Sample(BOX, begin=[2], end=[1]).edge("nothing"),
        Sample(RANK_9, begin=[0, 1], end=[0, 2], ellipsis_mask=1).edge("rank 9"),
        Sample(BOX, begin=[0], end=[3], strides=[0]).invalid("a stride of 0"),
        Sample(BOX, begin=[3], end=[4], shrink_axis_mask=1).invalid("an index past the end"),
    ],
    examples=[
        Example(_FIVE, begin=[3], end=[3], strides=[-2], end_mask=1, gives=[3.0, 1.0]),
        Example([_FIVE], begin=[0, -2], end=[0, 0], ellipsis_mask=1, shrink_axis_mask=2, gives=[3]),
    ],
)
def strided_slice(
    x: Value,
    *,
    begin: list[int],
    end: list[int],
    strides: list[int] | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    """x[begin[0]:end[0]:strides[0], ...] as in Python.

    Bit n of a mask changes entry n: it drops the begin or the end, or makes the entry an ellipsis,
    a new axis, or the single index begin[n].
    """
    steps = [1] * len(begin) if strides is None else strides
    require(len(begin) == len(end) == len(steps), "begin, end and strides differ in length")
    subscript: list[Any] = []
    for n, (first, last, step) in enumerate(zip(begin, end, steps, strict=True)):
        bit = 1 << n
        if (ellipsis_mask | new_axis_mask) & bit:
            subscript.append(... if ellipsis_mask & bit else None)
        elif shrink_axis_mask & bit:
            require(step > 0, "a single index needs a positive stride")
            subscript.append(first)
        else:
            require(step != 0, "a stride must not be 0")
            ends = (None if begin_mask & bit else first, None if end_mask & bit else last)
            subscript.append(slice(*ends, step))
    try:
        return x[tuple(subscript)]
    except (IndexError, OverflowError) as error:
        raise Invalid(str(error)) from None


@moving(
    [
        Sample(BOX, (2, 3, 2), begin=[0, 1, -4], end=[3, 9, -1], strides=[2, 1, 2]),
        Sample(BOX, (5,), begin=[2, 3], end=[0, -9], strides=[-1, -2]),
        Sample(BOX, (), begin=[0, -1], end=[0, 0], ellipsis_mask=1, shrink_axis_mask=2),
        Sample(BOX, (1, 4, 5), begin=[1], end=[2], shrink_axis_mask=1).edge("a leading 1"),
        Sample(BOX, (), begin=[2], end=[1]).edge("nothing"),
        Sample(BOX, (2, 4, 5), begin=[0], end=[3]).invalid("values that do not broadcast"),
    ],
    examples=[
        Example(_FIVE, [8.0, 9.0], begin=[3], end=[0], strides=[-2], gives=[0, 9, 2, 8, 4]),
        Example([_FIVE], 7.0, begin=[0, 3], end=[1, 9], gives=[[0, 1, 2, 7, 7]]),
    ],
)
def strided_slice_update(
    x: Value,
    values: Value,
    *,
    begin: list[int],
    end: list[int],
    strides: list[int] | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    """x with values, which broadcast, in place of what strided_slice takes: x[...] = values."""
    masks = {"begin_mask": begin_mask, "end_mask": end_mask, "ellipsis_mask": ellipsis_mask}
    masks |= {"new_axis_mask": new_axis_mask, "shrink_axis_mask": shrink_axis_mask}
    targets = strided_slice.formula(places(x.shape), begin=begin, end=end, strides=strides, **masks)
    shape = values.shape
    while len(shape) > np.ndim(targets) and shape[0] == 1:
        shape = shape[1:]
    fits = broadcast(shape, np.shape(targets)) == np.shape(targets)
    require(fits, f"values must broadcast to {list(np.shape(targets))}")
    order = np.arange(x.size)
    order[targets] = x.size + places(shape)
    return m.concat([flat(x), flat(values)])[order].reshape(*x.shape)


@moving(
    [
        Sample(MATRIX, size=[4, 6], stride=[3, 2], storage_offset=5),
        Sample(MATRIX, size=[7, 5], stride=[1, 7]),
        Sample(MATRIX, size=[3, 4], stride=[0, 1]),
        Sample(MATRIX, size=[], stride=[], storage_offset=3).edge("scalar"),
        Sample(MATRIX, size=[0, 4], stride=[4, 1]).edge("empty"),
        Sample(MATRIX, size=[6, 7], stride=[7, 1]).invalid("past the end"),
    ],
    examples=[Example(_FIVE, size=[2, 2], stride=[1, 2], storage_offset=1, gives=[[1, 3], [2, 4]])],
)
def as_strided(x: Value, *, size: list[int], stride: list[int], storage_offset: int = 0) -> Value:
    """The tensor whose element i is element storage_offset + i . stride of the flattened x."""
    require(len(size) == len(stride), "size and stride differ in length")
    require(min([storage_offset, *stride]) >= 0, "stride and storage_offset must not be negative")
    if 0 in result_shape(size):
        return flat(x)[:0].reshape(*size)
    reaches = [(count - 1) * step for count, step in zip(size, stride, strict=True)]
    require(storage_offset + sum(reaches) < x.size, f"the view reaches past {x.size} elements")
    offsets = (
        np.arange(count) * min(step, x.size) for count, step in zip(size, stride, strict=True)
    )
    return flat(x)[storage_offset + sum(np.ix_(*offsets))]


GRADIENTS = [backward_of_linear(op) for op in (slice_, strided_slice)]
