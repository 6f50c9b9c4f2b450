"""Finding elements, and counting them into bins."""

from functools import partial
from math import inf, isfinite, nan
from typing import Literal

import numpy as np

from xref.base import dtypes
from xref.numerics.value import check_size
from xref.ops.reduction._ordering import TIES, comparable
from xref.records.kinds import Kind
from xref.spec import Array, Example, Input, Output, Sample, Value, m, operator, require
from xref.spec.accuracy import ACCUMULATED, SELECTED
from xref.spec.draw import Draw
from xref.spec.operator import Convention
from xref.spec.signature import Index

FAMILY = "searching"
_finding = partial(operator, SELECTED, dtypes=dtypes.REALS)


def _ascending(draw: Draw) -> Array:
    return np.sort(comparable(draw.usual()), axis=None).reshape(draw.shape)


def _insertion_points(edges: Array, x: Value, right: bool) -> Output:
    keys = x.nearest()
    points = np.searchsorted(edges, keys, "right" if right else "left")
    # Nothing checks the order, and a NaN has no place in it.
    unordered = bool(np.any(edges[1:] < edges[:-1]) or np.any(edges != edges))
    at_zeros = False
    if not m.is_integer() and np.any(edges == 0):
        signs = np.signbit(edges[edges == 0])
        at_zeros = (keys == 0) & np.where(np.signbit(keys), ~signs.all(), signs.any())
    return Output(
        np.asarray(points), open=unordered, customary=m.isnan(x) | at_zeros, is_index=True
    )


_STEPS = Input((7,), values=(0, 1, 1, 3, 5, 5, 9))
_UNPLACED = "Edges out of order or with a NaN. Where a NaN goes, or a zero of the other sign."


@_finding(
    [
        Sample((35,), (5, 9)),
        Sample((35,), (259,), side="right"),
        Sample(_STEPS, TIES),
        Sample(_STEPS, TIES, side="right"),
        Sample(Input((3,), values=(9, 1, 5)), TIES, Input((3,), values=(1, 2, 0))),
        Sample((35,), ()).edge("scalar"),
        Sample((0,), (4,)).edge("nothing to search"),
        Sample((35,), (0, 3)).edge("nothing to find"),
        Sample((), (4,)).invalid("x1 of rank 0"),
        Sample(_STEPS, (4,), Input((2,), values=(0, 1))).invalid("a sorter of another size"),
    ],
    domain={"x1": _ascending},
    open_points=_UNPLACED,
    examples=[
        Example([1.0, 3.0, 3.0], [3.0, 0.0, inf], gives=[1, 0, 3]),
        Example([3.0, 1.0, 3.0], [3.0, 1.0], [1, 0, 2], side="right", gives=[3, 1]),
    ],
)
def searchsorted(
    x1: Value, x2: Value, sorter: Index | None = None, *, side: Literal["left", "right"] = "left"
) -> Output:
    """For each element of x2, how many elements of the ascending vector x1 are smaller, or on the
    right side not larger. `sorter` holds the positions that put x1 in order."""
    require(x1.ndim == 1, "x1 must have one dimension")
    edges = x1.nearest()
    if sorter is not None:
        require(sorter.shape == x1.shape, "sorter must have x1's shape")
        require(np.all((sorter >= 0) & (sorter < x1.size)), "sorter points outside x1")
        edges = edges[sorter]
    return _insertion_points(edges, x2, side == "right")


@_finding(
    [
        Sample((5, 9), (35,)),
        Sample(TIES, _STEPS),
        Sample(TIES, _STEPS, right=True),
        Sample((), (35,)).edge("scalar"),
        Sample((4,), (0,)).edge("no boundaries"),
        Sample((0, 3), (35,)).edge("empty"),
        Sample((4,), (2, 3)).invalid("boundaries of rank 2"),
    ],
    domain={"boundaries": _ascending},
    aliases=["bucketize_v2"],
    open_points=_UNPLACED,
    examples=[Example([3.0, 0.0, 4.0], [1.0, 3.0, 5.0], right=True, gives=[2, 0, 2])],
)
def bucketize(x: Value, boundaries: Value, *, right: bool = False) -> Output:
    """For each element, how many ascending boundaries are smaller, or with `right` not larger."""
    require(boundaries.ndim == 1, "boundaries must have one dimension")
    return _insertion_points(boundaries.nearest(), x, right)


_SPARSE = [
    Sample((5, 35)),
    Sample(TIES).only(dtypes.NUMBERS),
    Sample(Input((2, 3, 2), values=(0, 1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1))),
    Sample(Input((35,), fill=0)).edge("only zeros"),
    Sample((0, 3)).edge("empty"),
    Sample((2, 1, 2, 1, 2, 1, 2, 1, 2)).edge("rank 9"),
]


@operator(
    SELECTED,
    [*_SPARSE, Sample(()).invalid("scalar")],
    dtypes=dtypes.ALL,
    examples=[Example([[0.0, nan], [2.0, -0.0]], gives=([0, 1], [1, 0]))],
)
def nonzero(x: Value) -> list[Output]:
    """For each axis, the positions along it of the elements that are not zero, row by row."""
    require(x.ndim > 0, "x must have at least one dimension")
    return [Output(positions, is_index=True) for positions in np.nonzero(x != 0)]


@operator(
    SELECTED,
    [*_SPARSE, Sample(()).edge("scalar")],
    dtypes=dtypes.ALL,
    examples=[Example([[0.0, nan], [2.0, 3.0]], gives=[[0, 1], [1, 0], [1, 1]])],
)
def argwhere(x: Value) -> Output:
    """A matrix with the position of each element that is not zero in a row of its own."""
    return Output(np.argwhere(x != 0), is_index=True)


@_finding(
    [
        Sample(TIES, _STEPS),
        Sample(TIES, _STEPS, invert=True),
        Sample(_STEPS, TIES),
        Sample((5, 35), (259,)),
        Sample((), ()).edge("scalars"),
        Sample((4,), (0,)).edge("nothing to match"),
        Sample((0, 3), (4,)).edge("empty"),
        Sample(*[Input((4,), values=(nan, inf, sign * 0.0, 1)) for sign in (1, -1)])
        .only(dtypes.FLOATS)
        .edge("NaN and zeros"),
    ],
    tolerates=dtypes.COMPLEX,
    examples=[Example([1.0, nan, -0.0], [0.0, nan], gives=[False, False, True])],
)
def isin(x1: Value, x2: Value, *, invert: bool = False) -> Array:
    """Whether each element of x1 equals some element of x2, or with `invert` none."""
    return np.asarray(np.isin(x1.nearest(), x2.nearest(), invert=invert))


@operator(
    ACCUMULATED,
    [
        Sample((259,), (259,)),
        Sample((259,)),
        Sample((35,), (35,), minlength=40),
        Sample((35,), minlength=3),
        Sample((0,), minlength=3).edge("empty"),
        Sample(Input((5000,), fill=1), Input((5000,), fill=0.7)).edge("5000 terms in one bin"),
        Sample(Input((2,), values=(1, -1))).invalid("a negative element"),
        Sample((35,), (9,)).invalid("weights of another size"),
        Sample((35,), minlength=-1).invalid("a negative minlength"),
    ],
    dtypes=["float32", "float64"],
    domain={"x": (0, 19)},
    conventions=[
        Convention(
            Kind.OUTPUT_DTYPE, "weights are summed in float64", works_in=lambda *_: "float64"
        )
    ],
    examples=[
        Example([1, 3, 1], gives=[0, 2, 0, 1]),
        Example([1, 0, 1], [0.5, 2.0, 4.0], minlength=3, gives=[2.0, 4.5, 0.0]),
    ],
)
def bincount(x: Index, weights: Value | None = None, *, minlength: int = 0) -> Value | Output:
    """For each integer from 0 to the largest in the vector x, and for at least minlength of them,
    how often it occurs, or the sum of its weights."""
    require(x.ndim == 1, "x must have one dimension")
    require(minlength >= 0, "minlength must not be negative")
    require(np.all(x >= 0), "x must not have a negative element")
    bins = max(int(x.max(initial=-1)) + 1, minlength)
    check_size([bins])
    if weights is None:
        return Output(np.bincount(x, minlength=bins), is_index=True)
    require(weights.shape == x.shape, "weights must have x's shape")
    return m.accumulate(weights, x, bins)


@operator(
    ACCUMULATED,
    [
        Sample((5, 35), bins=7, min=-3, max=3),
        Sample((259,), bins=10),
        Sample(TIES, bins=4, min=1, max=9),
        Sample(Input((35,), fill=2), bins=3).edge("one value"),
        Sample((0,), bins=3, min=0, max=1).edge("empty"),
        Sample(Input((5000,), fill=0.7), bins=3, min=0, max=1).edge("5000 elements in one bin"),
        Sample((35,), bins=0).invalid("no bins"),
        Sample((35,), min=2, max=1).invalid("min above max"),
    ],
    aliases=["histogram_v2"],
    open_points="The bin of an element within rounding of an edge. A range that is not finite.",
    examples=[
        Example([0.0, 0.5, 2.5, 4.0, 9.0, nan], bins=4, max=4, gives=[2.0, 0.0, 1.0, 1.0]),
        Example([1.0, 2.0, 7.0], bins=2, gives=[2.0, 1.0]),
    ],
)
def histc(x: Value, *, bins: int = 100, min: float = 0, max: float = 0) -> Output:
    """How many elements fall into each of equal bins from min to max, both included. If those
    two are equal, the range is that of the elements, widened by 1 if it is a single value."""
    require(bins > 0, "bins must be positive")
    require(isfinite(min) and isfinite(max), "min and max must be finite")
    require(min <= max, "min must not be above max")
    check_size([bins])
    values, low, high = x.nearest().ravel(), min, max
    if low == high and values.size:
        low, high = values.min(), values.max()
    if low == high:
        low, high = low - 1, high + 1
    if not 0 < high - low < inf:
        return Output(m.zeros([bins]), open=True)
    places = (values - low) / (high - low) * bins
    inside = (values >= low) & (values <= high)
    counts = np.bincount(np.minimum(places[inside], bins - 1).astype(int), minlength=bins)
    # A kernel rounds the ends, the difference, the product and the quotient.
    reach = 4 * dtypes.format_of(m.dtype()).roundoff * bins * (abs(low) + abs(high)) / (high - low)
    near = places[(places > -reach) & (places < bins + reach) & (values != low) & (values != high)]
    first, last = (np.floor(near + step) for step in (-reach, reach))
    starts, ends = (np.clip(end[first != last], 0, bins - 1).astype(int) for end in (first, last))
    crossings = np.bincount(starts, minlength=bins + 1) - np.bincount(ends + 1, minlength=bins + 1)
    return Output(m.exactly(counts), customary=np.cumsum(crossings)[:-1] > 0)
