"""Reductions over the rows that share a segment id."""

import math
from functools import partial
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.ops.common.copying import backward_of_linear, flat, picked, places, result_shape
from xref.ops.common.groups import COMPLEX_PRODUCTS, EXTREME, Reduce, reduced_by_target
from xref.ops.common.indices import valid_indices, within
from xref.ops.common.outputs import nonfinite_complex
from xref.ops.common.samples import BOX, MANY_ONES, MATRIX
from xref.ops.common.tilings import by_last_axis
from xref.records.kinds import Kind
from xref.spec import Array, Example, Input, Output, Sample, Value, m, operator, require
from xref.spec.accuracy import ACCUMULATED, PROPAGATED, SELECTED
from xref.spec.draw import Draw
from xref.spec.operator import Convention
from xref.spec.signature import Index
from xref.spec.tiling import Tiling

FAMILY = "segments"
_SORTED = [2.0, -3.0, 5.0], [0, 0, 2]
_UNSORTED = [2.0, 5.0, -3.0, 7.0], [0, 2, 0, -1]
_SPARSE = [2.0, -3.0, 5.0], [2, 0, 1], [0, 0, 2]
_LARGEST = 3.4028235e38


def by_segment(x: Value, ids: Array, count: int, how: Reduce, empty: float = 0) -> Output:
    """Each segment's reduction of the slices of x, less those with a negative id."""
    require(x.shape[: ids.ndim] == ids.shape, "the shape of x must begin with that of segment_ids")
    shape = result_shape([count, *x.shape[ids.ndim :]])
    kept = ids >= 0
    targets = places(shape)[valid_indices(ids[kept], count)].ravel()
    result = reduced_by_target(flat(x[kept]), targets, math.prod(shape), how, empty).reshape(*shape)
    return Output(
        result,
        customary=how in ("amax", "amin") and m.isnan(result),
        limit=how in ("prod", "mean") and nonfinite_complex(result),
    )


def _in_order(x: Value, ids: Array, how: Reduce, empty: float = 0) -> Output:
    require(ids.ndim == 1, "segment_ids must be a vector")
    require((np.diff(ids, prepend=0) >= 0).all(), "segment_ids must be sorted and not negative")
    return by_segment(x, ids, int(ids.max(initial=-1)) + 1, how, empty)


def _range_end(how: Reduce, *, finite: bool) -> float:
    """The value of the dtype that loses every comparison."""
    if m.is_integer():
        return dtypes.integer_range(m.dtype())[how == "amin"]
    size = dtypes.format_of(m.dtype()).largest if finite else math.inf
    return size if how == "amin" else -size


def _extreme(how: Reduce) -> dict[str, Any]:
    def from_identity(x: Value, ids: Array, num_segments: int | None = None) -> Output:
        empty = _range_end(how, finite=False)
        if num_segments is None:
            return _in_order(x, ids, how, empty)
        return by_segment(x, ids, num_segments, how, empty)

    meaning = "an empty segment holds infinity, or the end of an integer dtype's range"
    other = Convention(Kind.EMPTY_SEGMENT, meaning, from_identity)
    return {**EXTREME, "conventions": [other]}


def _by_columns(x: Array, *indices: Array, **attrs: Any) -> Tiling | None:
    return by_last_axis(x, *indices, **attrs) if x.ndim > indices[-1].ndim else None


def _ascending(draw: Draw) -> Array:
    return np.sort(draw.below(math.prod(draw.shape) // 2 + 1))


_sorted = partial(
    operator,
    samples=[
        Sample(MATRIX, Input((5,), values=(0, 0, 0, 1, 2))),
        Sample(BOX, Input((3,), "int32", values=(0, 1, 1))),
        Sample((5,), Input((5,), values=(1, 1, 4, 4, 4))).edge("empty segments"),
        Sample((0, 3), (0,)).edge("no rows"),
        Sample(MANY_ONES, Input((4099,), fill=0)).edge("one long segment"),
        Sample((3,), Input((3,), values=(1, 0, 1))).invalid("ids out of order"),
        Sample(MATRIX, (4,)).invalid("fewer ids than rows"),
    ],
    domain={"segment_ids": _ascending},
    tiling=_by_columns,
)


_unsorted = partial(
    operator,
    samples=[
        Sample(MATRIX, Input((5,), values=(2, 0, 2, 1, 2)), num_segments=3),
        Sample(BOX, Input((3, 4), "int32"), num_segments=2),
        Sample((9, 2), Input((9,), range=(-2, 1)), num_segments=2).edge("negative ids"),
        Sample(MATRIX, (5,), num_segments=9).edge("empty segments"),
        Sample((0, 3), (0,), num_segments=2).edge("no rows"),
        Sample(MANY_ONES, Input((4099,), fill=0), num_segments=1).edge("one long segment"),
        Sample((3,), Input((3,), fill=2), num_segments=2).invalid("an id past the end"),
    ],
    domain={"segment_ids": lambda draw: draw.below(draw.attrs["num_segments"])},
    tiling=_by_columns,
)


_sparse = partial(
    operator,
    ACCUMULATED,
    samples=[
        Sample(MATRIX, (6,), Input((6,), values=(0, 0, 0, 1, 2, 2))),
        Sample(BOX, Input((3,), "int32"), Input((3,), "int32", values=(0, 1, 1))),
        Sample((5,), (3,), Input((3,), values=(1, 1, 4))).edge("empty segments"),
        Sample(MATRIX, (0,), (0,)).edge("no rows"),
        Sample((2,), MANY_ONES, Input((4099,), fill=0)).edge("one long segment"),
        Sample((3,), Input((2,), fill=3), (2,)).invalid("an index past the end"),
    ],
    domain={"indices": within("x", 0), "segment_ids": _ascending},
    tiling=_by_columns,
)


@_sorted(ACCUMULATED, dtypes=dtypes.NUMBERS, examples=[Example(*_SORTED, gives=[-1.0, 0.0, 5.0])])
def segment_sum(x: Value, segment_ids: Index) -> Output:
    """Row n is the sum of the rows of x whose id is n. The ids are sorted."""
    return _in_order(x, segment_ids, "sum")


@_sorted(
    ACCUMULATED,
    dtypes=dtypes.INEXACT,
    open_points="A complex mean that is not finite.",
    examples=[Example(*_SORTED, gives=[-0.5, 0.0, 5.0])],
)
def segment_mean(x: Value, segment_ids: Index) -> Output:
    """Row n is the mean of the rows of x whose id is n, or 0 if none is. The ids are sorted."""
    return _in_order(x, segment_ids, "mean")


@_sorted(
    PROPAGATED,
    dtypes=dtypes.NUMBERS,
    open_points=COMPLEX_PRODUCTS,
    examples=[Example(*_SORTED, gives=[-6.0, 1.0, 5.0])],
)
def segment_prod(x: Value, segment_ids: Index) -> Output:
    """Row n is the product of the rows of x whose id is n. The ids are sorted."""
    return _in_order(x, segment_ids, "prod", 1)


@_sorted(SELECTED, **_extreme("amax"), examples=[Example(*_SORTED, gives=[2.0, 0.0, 5.0])])
def segment_max(x: Value, segment_ids: Index) -> Output:
    """Row n is the maximum of the rows of x whose id is n, or 0 if none is. The ids are sorted."""
    return _in_order(x, segment_ids, "amax")


@_sorted(SELECTED, **_extreme("amin"), examples=[Example(*_SORTED, gives=[-3.0, 0.0, 5.0])])
def segment_min(x: Value, segment_ids: Index) -> Output:
    """Row n is the minimum of the rows of x whose id is n, or 0 if none is. The ids are sorted."""
    return _in_order(x, segment_ids, "amin")


@_unsorted(
    ACCUMULATED,
    dtypes=dtypes.NUMBERS,
    examples=[Example(*_UNSORTED, num_segments=3, gives=[-1.0, 0.0, 5.0])],
)
def unsorted_segment_sum(x: Value, segment_ids: Index, *, num_segments: int) -> Output:
    """Row n is the sum of the slices of x whose id is n. A negative id is left out."""
    return by_segment(x, segment_ids, num_segments, "sum")


@_unsorted(
    PROPAGATED,
    dtypes=dtypes.NUMBERS,
    open_points=COMPLEX_PRODUCTS,
    examples=[Example(*_UNSORTED, num_segments=3, gives=[-6.0, 1.0, 5.0])],
)
def unsorted_segment_prod(x: Value, segment_ids: Index, *, num_segments: int) -> Output:
    """Row n is the product of the slices of x whose id is n. A negative id is left out."""
    return by_segment(x, segment_ids, num_segments, "prod", 1)


@_unsorted(
    SELECTED,
    **_extreme("amax"),
    widens=False,
    examples=[Example(*_UNSORTED, num_segments=3, gives=[2.0, -_LARGEST, 5.0])],
)
def unsorted_segment_max(x: Value, segment_ids: Index, *, num_segments: int) -> Output:
    """Row n is the maximum of the slices of x whose id is n, or the lowest finite number if none
    is. A negative id is left out."""
    return by_segment(x, segment_ids, num_segments, "amax", _range_end("amax", finite=True))


@_unsorted(
    SELECTED,
    **_extreme("amin"),
    widens=False,
    examples=[
        Example(*_UNSORTED, num_segments=3, gives=[-3.0, _LARGEST, 5.0]),
        Example([7], [1], num_segments=2, gives=[2**64 - 1, 7], of="uint64"),
    ],
)
def unsorted_segment_min(x: Value, segment_ids: Index, *, num_segments: int) -> Output:
    """Row n is the minimum of the slices of x whose id is n, or the largest finite number if none
    is. A negative id is left out."""
    return by_segment(x, segment_ids, num_segments, "amin", _range_end("amin", finite=True))


def _rows(x: Value, indices: Array) -> Value:
    require(x.ndim >= 1 and indices.ndim == 1, "x must have rows, and indices must be a vector")
    return picked(x, [valid_indices(indices, x.shape[0])])


@_sparse(dtypes=dtypes.REALS, examples=[Example(*_SPARSE, gives=[7.0, 0.0, -3.0])])
def sparse_segment_sum(x: Value, indices: Index, segment_ids: Index) -> Output:
    """segment_sum of the rows of x that indices names."""
    return _in_order(_rows(x, indices), segment_ids, "sum")


@_sparse(dtypes=dtypes.FLOATS, examples=[Example(*_SPARSE, gives=[3.5, 0.0, -3.0])])
def sparse_segment_mean(x: Value, indices: Index, segment_ids: Index) -> Output:
    """segment_mean of the rows of x that indices names."""
    return _in_order(_rows(x, indices), segment_ids, "mean")


GRADIENTS = [
    backward_of_linear(op)
    for op in (segment_sum, unsorted_segment_sum, sparse_segment_sum, sparse_segment_mean)
]
