"""Sorting and selection by order. NaN counts as the largest value, though no source fixes that."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import nan

import numpy as np

from xref.base.dtypes import REALS
from xref.ops.common.rank_zero import scalar_has_an_axis
from xref.ops.reduction import _ordering as ordering
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, reduction
from xref.spec.accuracy import SELECTED
from xref.spec.answer import Claim
from xref.spec.checks import axis_of, require
from xref.spec.signature import Size
from xref.spec.tiling import along_axis

FAMILY = "sorting"
_by_order = partial(reduction, SELECTED, dtypes=REALS, signed_zero=False, tiling=along_axis)


def _has_nan(x: Value, axis: int) -> Array:
    return np.asarray(np.any(m.isnan(x), axis, keepdims=True))


def _tied(x: Value, *, axis: int, **attrs: object) -> Array:
    return ordering.repeated(np.atleast_1d(x.nearest()), axis)


def _none_twice(indices: Array, axis: int) -> Claim:
    return Claim("no index is repeated", np.count_nonzero(ordering.repeated(indices, axis)))


def _indices_fit_values(
    answer: Sequence[Array], expected: Sequence[Array], x: Array, *, axis: int, **attrs: object
) -> Iterator[Claim]:
    values, indices = answer
    yield from ordering.claims_of_indices(values, indices, x, axis)
    yield _none_twice(indices, axis)


def _indices_sort(
    answer: Sequence[Array], expected: Sequence[Array], x: Array, *, axis: int, **attrs: object
) -> Iterator[Claim]:
    indices, keys = answer[-1], ordering.comparable(x)
    if len(answer) == 2:
        yield from ordering.claims_of_indices(answer[0], indices, x, axis)
    outside = np.count_nonzero((indices < 0) | (indices >= x.shape[axis]))
    yield Claim("every index lies inside the axis", outside)
    yield _none_twice(indices, axis)
    if not outside:
        keys = np.where(np.isnan(keys).any(axis, keepdims=True), 0, keys)
        got, want = (np.take_along_axis(keys, n.astype(int), axis) for n in (indices, expected[-1]))
        yield Claim("the indices put the elements in order", ordering.count_unequal(got, want))


def _sorted(x: Value, axis: int, descending: bool, stable: bool) -> tuple[Output, Output]:
    axis = axis_of(axis, x.ndim)
    indices = ordering.order_of(x.nearest(), axis, descending)
    values, has_nan = m.take_along_axis(x, indices, axis), _has_nan(x, axis)
    zeros, negative = values == 0, m.signbit(values)
    both_zeros = zeros & (zeros & negative).any(axis, keepdims=True)
    both_zeros &= (zeros & ~negative).any(axis, keepdims=True)
    positions = Output(
        indices, customary=has_nan | both_zeros, is_index=True, by_property=not stable
    )
    return Output(values, customary=has_nan), positions


_sorting = partial(
    _by_order,
    variants=[{}, {"descending": True}, {"stable": False}],
    more=[
        Sample(ordering.TIES),
        Sample(ordering.TIES, descending=True),
        Sample(ordering.TIES, stable=False),
        Sample(ordering.TIES, stable=True),
        Sample(Input((4099,), range=(-9, 9))).edge("4099 elements"),
    ],
    open_points="Where NaN ranks. The order of -0 and +0, and of any ties unless stable is set.",
)


@_sorting(examples=[Example([6.0, nan, -1.0, 4.0], gives=[-1.0, 4.0, 6.0, nan])])
def sort(x: Value, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Output:
    """The elements in order along an axis."""
    return _sorted(x, axis, descending, stable)[0]


@_sorting(
    verify=_indices_sort, examples=[Example([2.0, 5.0, 2.0], descending=True, gives=[1, 0, 2])]
)
def argsort(x: Value, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Output:
    """The positions that sort x along an axis. A stable sort leaves ties in their order."""
    return _sorted(x, axis, descending, stable)[1]


@scalar_has_an_axis
@_sorting(
    verify=_indices_sort, examples=[Example([6.0, -1.0, 4.0], gives=([-1.0, 4.0, 6.0], [1, 2, 0]))]
)
def sort_with_indices(
    x: Value, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> tuple[Output, Output]:
    """sort and argsort."""
    return _sorted(x, axis, descending, stable)


_selecting = partial(
    _by_order,
    empty=False,
    open_points="Which of equal elements is taken. Where NaN ranks.",
)
_TOO_MANY = Sample((5, 35), k=36).invalid("k above the size")


@scalar_has_an_axis
@_selecting(
    variants=[{"k": 1}, {"k": 7}, {"k": 3, "largest": False}],
    more=[Sample(ordering.TIES, k=9), Sample((5, 35), k=0).edge("k of 0"), _TOO_MANY],
    verify=_indices_fit_values,
    aliases=["top_k", "top_k_v2"],
    examples=[Example([4.0, 8.0, 6.0], k=2, gives=([8.0, 6.0], [1, 2]))],
)
def topk(x: Value, *, k: Size, axis: int = -1, largest: bool = True) -> tuple[Output, Output]:
    """The k largest (or smallest) elements along an axis, in order, and their indices."""
    axis = axis_of(axis, x.ndim)
    require(0 <= k <= x.shape[axis], f"k must be from 0 to the size of the axis, {x.shape[axis]}")
    indices = np.take(ordering.order_of(x.nearest(), axis, largest), np.arange(k), axis)
    values = Output(m.take_along_axis(x, indices, axis), customary=_has_nan(x, axis))
    return values, Output(indices, is_index=True, by_property=True)


def _lane_index_fits_value(
    answer: Sequence[Array],
    expected: Sequence[Array],
    x: Array,
    *,
    axis: int,
    keepdims: bool,
    **attrs: object,
) -> Iterator[Claim]:
    values, indices = answer if keepdims else (np.expand_dims(part, axis) for part in answer)
    return ordering.claims_of_indices(values, indices, x, axis)


def _one_of_each_row(x: Value, indices: Array, axis: int, keepdims: bool) -> tuple[Output, Output]:
    shape = indices.shape if keepdims else indices.squeeze(axis).shape
    values = m.take_along_axis(x, indices, axis).reshape(*shape)
    return (
        Output(values, customary=_has_nan(x, axis).reshape(shape)),
        Output(indices.reshape(shape), is_index=True, by_property=True),
    )


@scalar_has_an_axis
@_selecting(
    variants=[{"k": 1}, {"k": 7}, {"k": 35}],
    more=[Sample(ordering.TIES, k=9), Sample((5, 35), k=0).invalid("k of 0"), _TOO_MANY],
    verify=_lane_index_fits_value,
    examples=[Example([4.0, 8.0, 6.0], k=2, gives=(6.0, 2))],
)
def kthvalue(x: Value, *, k: int, axis: int = -1, keepdims: bool = False) -> tuple[Output, Output]:
    """The kth smallest element along an axis, counted from 1, and its position."""
    axis = axis_of(axis, x.ndim)
    require(1 <= k <= x.shape[axis], f"k must be from 1 to the size of the axis, {x.shape[axis]}")
    indices = np.take(ordering.order_of(x.nearest(), axis), [k - 1], axis)
    return _one_of_each_row(x, indices, axis, keepdims)


@scalar_has_an_axis
@_selecting(
    more=[Sample(ordering.TIES), Sample(ordering.TIES, axis=0)],
    verify=_lane_index_fits_value,
    open_points="Which of equally frequent elements is taken, and which copy. A row with a NaN.",
    examples=[Example([4.0, 8.0, 6.0, 8.0], gives=(8.0, 3))],
)
def mode(x: Value, *, axis: int = -1, keepdims: bool = False) -> tuple[Output, Output]:
    """The most frequent element along an axis, by custom the smallest, and a position of it."""
    axis = axis_of(axis, x.ndim)
    require(x.shape[axis] > 0, "an empty axis has no most frequent element")
    rows = x.moveaxis(axis, -1).nearest()
    order, ranks = ordering.order_of(rows, -1), np.arange(x.shape[axis])
    keys = np.take_along_axis(rows, order, -1)
    starts = np.where(keys != np.roll(keys, 1, -1), ranks, 0)
    run = ranks - np.maximum.accumulate(starts, -1)
    indices = np.take_along_axis(order, run.argmax(-1, keepdims=True), -1)
    values, positions = _one_of_each_row(x, np.moveaxis(indices, -1, axis), axis, keepdims)
    rivals = np.sum(run == run.max(-1, keepdims=True), -1).reshape(values.value.shape) > 1
    return Output(values.value, customary=rivals | values.customary), positions


sort_backward = backward(
    sort, kinks=_tied, examples=[Example([1.0, 2.0, 3.0], [6.0, -1.0, 4.0], gives=[3.0, 1.0, 2.0])]
)
topk_backward = backward(
    topk, kinks=_tied, examples=[Example([1.0, 2.0], [4.0, 8.0, 6.0], k=2, gives=[0.0, 1.0, 2.0])]
)
kthvalue_backward = backward(
    kthvalue, kinks=_tied, examples=[Example(5.0, [4.0, 8.0, 6.0], k=2, gives=[0.0, 0.0, 5.0])]
)
