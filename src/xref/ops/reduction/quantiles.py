"""Medians and quantiles along axes."""

from functools import partial
from math import nan
from typing import Literal, TypeAlias

import numpy as np

from xref.base.dtypes import FLOATS, INTEGERS, REALS
from xref.ops.common.rank_zero import scalar_has_an_axis
from xref.ops.common.reducing import as_rows, samples_up_to
from xref.ops.common.registers import in_registers, out_of_registers
from xref.ops.reduction._ordering import NAN_SAMPLES, order_of
from xref.spec import Array, Example, Output, Sample, Value, m, reduction, require
from xref.spec.accuracy import PROPAGATED, SELECTED
from xref.spec.operator import Convention
from xref.spec.signature import Axis

FAMILY = "quantiles"
Interpolation: TypeAlias = Literal["linear", "lower", "higher", "nearest", "midpoint"]


def _ranked(rows: Value, skips_nan: bool) -> tuple[Value, Array]:
    """Each row in order, and a column of the last rank that counts. A row that gives NaN is NaN."""
    if rows.shape[1] == 0:
        shape = (rows.shape[0], 1)
        rows = m.zeros(shape) if m.is_integer() else m.lift(np.full(shape, nan))
    order, nans = order_of(rows.nearest(), 1), m.isnan(rows).sum(1, keepdims=True)
    if not skips_nan:
        order = np.where(nans > 0, order[:, -1:], order)
    return m.take_along_axis(rows, order, 1), np.maximum(rows.shape[1] - nans - 1, 0)


def _middle(
    x: Value, *, axis: Axis, keepdims: bool, skips_nan: bool, midpoint: bool = False
) -> Output:
    rows, shape = as_rows(x, axis, keepdims)
    ranked, last = _ranked(rows, skips_nan)
    middle = m.take_along_axis(ranked, last // 2, 1)
    if midpoint:
        upper = m.take_along_axis(ranked, (last + 1) // 2, 1)
        middle = m.where(middle == upper, middle, middle / 2 + upper / 2)
    return Output(middle.reshape(*shape), open=rows.shape[1] == 0)


def _midpoints(skips_nan: bool) -> list[Convention]:
    midpoint = partial(
        Convention,
        "midpoint",
        "the median of an even count lies halfway between the middle two, and is a float",
        partial(_middle, skips_nan=skips_nan, midpoint=True),
    )
    return [
        midpoint(dtypes=FLOATS),
        midpoint(works_in=lambda common, attrs: "float64", dtypes=INTEGERS),
        midpoint(works_in=lambda common, attrs: "float32", dtypes=INTEGERS),
    ]


_median = partial(
    reduction, SELECTED, dtypes=REALS, signed_zero=False, open_points="The median of nothing."
)
_EVEN = Sample((5, 36), axis=1)


@scalar_has_an_axis
@_median(
    more=[_EVEN],
    conventions=_midpoints(skips_nan=False),
    examples=[Example([[8.0, 1.0, 3.0, 20.0], [1.0, 2.0, 3.0, nan]], axis=1, gives=[3.0, nan])],
)
def median(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Output:
    """The middle element along the axes, the lower of two, or NaN if there is one."""
    return _middle(x, axis=axis, keepdims=keepdims, skips_nan=False)


@scalar_has_an_axis
@_median(
    more=[_EVEN, *NAN_SAMPLES],
    conventions=_midpoints(skips_nan=True),
    examples=[Example([[8.0, 1.0, nan], [nan, nan, nan]], axis=1, gives=[1.0, nan])],
)
def nanmedian(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Output:
    """median of the elements along the axes that are not NaN, or NaN if there are none."""
    return _middle(x, axis=axis, keepdims=keepdims, skips_nan=True)


def _quantile(
    x: Value, q: float, axis: Axis, keepdims: bool, interpolation: Interpolation, skips_nan: bool
) -> Output:
    require(0 <= q <= 1, "q must be from 0 to 1")
    rows, shape = as_rows(x, axis, keepdims)
    ranked, last = _ranked(rows, skips_nan)

    def at(rank: Array) -> Value:
        return m.take_along_axis(ranked, np.clip(rank, 0, last).astype(int), 1)

    rank = q * last
    below, above = at(np.floor(rank)), at(np.ceil(rank))
    unsure = np.zeros(rank.shape, bool)
    if interpolation == "linear":
        with in_registers():
            position = m.lift(q) * last
            share = position - np.floor(rank)
            slip = position - Value(position.data)
        share = out_of_registers(share)
        # Zero, with the error of a kernel whose rounded rank falls into the next gap.
        gaps = at(np.floor(rank) + 2) - at(np.floor(rank) - 1)
        slip = slip * m.where(m.isfinite(gaps), gaps, 0)
        result = m.where(below == above, below, below * (1 - share) + above * share)
        result = m.through(result + slip, abs(below) + abs(above))
    else:
        nearest = at(np.rint(rank))
        choices = {"lower": below, "higher": above, "nearest": nearest}
        result = choices.get(interpolation, below / 2 + above / 2)
        # A rank that is rounded to the dtype may land on the other side of a step.
        shift = 0.5 if interpolation == "nearest" else 0
        off_step = np.abs(rank + shift - np.rint(rank + shift))
        unsure = off_step <= 4 * abs(m.stored(q) - q) * last
        unsure &= (m.stored(q) != q) | (shift > 0)
    unsure |= m.isinf(rows).any(1, keepdims=True)
    return Output(result.reshape(*shape), open=rows.shape[1] == 0, customary=unsure.reshape(shape))


_at_a_share = partial(
    reduction,
    PROPAGATED,
    variants=[
        {"q": 0.3},
        {"q": 0},
        {"q": 1},
        *({"q": 0.4, "interpolation": way} for way in ("lower", "higher", "nearest", "midpoint")),
    ],
    open_points="A quantile of nothing, or of a row with an infinity. Which side of a step is "
    "taken where the rank is within rounding of it.",
)
_BEYOND_ONE = Sample((5, 35), q=1.5).invalid("q above 1")


@scalar_has_an_axis
@samples_up_to(5000)
@_at_a_share(
    more=[_BEYOND_ONE],
    examples=[
        Example([[8.0, 0.0, 4.0], [1.0, 2.0, nan]], q=0.625, axis=1, gives=[5.0, nan]),
        Example([8.0, 0.0, 4.0], q=0.625, interpolation="higher", gives=8.0),
    ],
)
def quantile(
    x: Value,
    *,
    q: float,
    axis: Axis = None,
    keepdims: bool = False,
    interpolation: Interpolation = "linear",
) -> Output:
    """The value at rank q * (n - 1) of the n sorted elements along the axes, or NaN if there is
    one. `interpolation` says what a rank between two elements gives."""
    return _quantile(x, q, axis, keepdims, interpolation, skips_nan=False)


@scalar_has_an_axis
@samples_up_to(5000)
@_at_a_share(
    more=[_BEYOND_ONE, *(sample.but(attrs={**sample.attrs, "q": 0.3}) for sample in NAN_SAMPLES)],
    examples=[Example([8.0, nan, 0.0, 4.0], q=0.625, gives=5.0)],
)
def nanquantile(
    x: Value,
    *,
    q: float,
    axis: Axis = None,
    keepdims: bool = False,
    interpolation: Interpolation = "linear",
) -> Output:
    """quantile of the elements along the axes that are not NaN, or NaN if there are none."""
    return _quantile(x, q, axis, keepdims, interpolation, skips_nan=True)
