"""Running totals, running extremes and differences along an axis."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import nan

import numpy as np

from xref.base.dtypes import INEXACT, NUMBERS, REALS
from xref.ops.common import reducing
from xref.ops.common.copying import joined
from xref.ops.common.rank_zero import scalar_has_an_axis
from xref.ops.common.samples import RANK_9
from xref.ops.common.tilings import beside_axis
from xref.ops.reduction._factors import FACTOR_SAMPLES, FACTORS, complex_overflow, running_product
from xref.ops.reduction._ordering import claims_of_indices
from xref.records.kinds import Kind
from xref.spec import Array, Example, Output, Sample, Value, backward, m, operator, reduction
from xref.spec.accuracy import ACCUMULATED, SELECTED
from xref.spec.answer import Claim, Latitude
from xref.spec.checks import axis_of, require
from xref.spec.operator import Convention
from xref.spec.signature import DType
from xref.spec.tiling import along_axis

FAMILY = "scan"
_running_total = partial(
    reducing.totalling,
    tiling=along_axis,
    variants=[{}, {"include_initial": True}, {"reverse": True}, {"exclusive": True}],
)


def _scan(
    run: Callable[[Value], Value],
    identity: int,
    x: Value,
    axis: int | None,
    dtype: str | None,
    include_initial: bool,
    exclusive: bool,
    reverse: bool,
) -> Output:
    require(axis is not None or x.ndim == 1, "axis is required unless x has one dimension")
    require(
        not (include_initial and exclusive), "include_initial and exclusive rule each other out"
    )
    axis = axis_of(axis or 0, x.ndim)
    along = (..., slice(None, None, -1 if reverse else 1))
    rows, unfit = reducing.cast_first(x.moveaxis(axis, -1)[along], dtype)
    totals, unfit = run(rows), np.logical_or.accumulate(unfit, -1)
    if include_initial or exclusive:
        start = np.full((*rows.shape[:-1], 1), identity, complex if rows.is_complex else np.int8)
        kept = (..., slice(-1 if exclusive else None))
        totals = m.concat([start, totals], -1)[kept]
        unfit = np.concatenate([np.zeros(start.shape, bool), unfit], -1)[kept]
    totals, unfit = totals[along].moveaxis(-1, axis), np.moveaxis(unfit[along], -1, axis)
    return Output(totals, open=unfit, limit=identity == 1 and complex_overflow(totals))


@reducing.with_late_cast
@_running_total(
    more=reducing.DTYPE_SAMPLES,
    aliases=["cumsum"],
    open_points="A value that an integer dtype cannot hold.",
    examples=[
        Example([1.0, 2.0, 4.0], include_initial=True, gives=[0.0, 1.0, 3.0, 7.0]),
        Example([1.0, 2.0, 4.0], exclusive=True, reverse=True, gives=[6.0, 4.0, 0.0]),
    ],
)
def cumulative_sum(
    x: Value,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Output:
    """The running sum along an axis, with sum's dtype, after a leading 0 if include_initial is
    set. Beyond the standard, `exclusive` leaves each element out of its own sum, and `reverse`
    runs from the end."""
    run = partial(m.cumsum, axis=-1)
    return _scan(run, 0, x, axis, dtype, include_initial, exclusive, reverse)


@reducing.with_late_cast
@reducing.samples_up_to(5000)
@_running_total(
    more=[*FACTOR_SAMPLES, *reducing.DTYPE_SAMPLES],
    domain=FACTORS,
    aliases=["cumprod"],
    open_points="A complex product beyond the dtype. A value that an integer dtype cannot hold.",
    examples=[Example([2.0, -3.0, 4.0], include_initial=True, gives=[1.0, 2.0, -6.0, -24.0])],
)
def cumulative_prod(
    x: Value,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Output:
    """The running product along an axis, starting from 1, with cumulative_sum's attributes."""
    return _scan(running_product, 1, x, axis, dtype, include_initial, exclusive, reverse)


cumulative_sum_backward = reducing.backward_of_total(
    cumulative_sum,
    dtypes=INEXACT,
    nonfinite=Latitude.FIXED,
    examples=[Example([1.0, 2.0, 4.0], [0.0, nan, 0.0], gives=[7.0, 6.0, 4.0])],
)
cumulative_prod_backward = reducing.backward_of_total(
    cumulative_prod,
    examples=[Example([1.0] * 4, [2.0, 0.0, 3.0, 0.0], gives=[1.0, 8.0, 0.0, 0.0])],
)


def _running_extreme(x: Value, axis: int, fold: np.ufunc) -> tuple[Value, Output]:
    axis = axis_of(axis, x.ndim)
    keys = x.moveaxis(axis, -1).nearest()
    records = (keys == fold.accumulate(keys, -1)) | (keys != keys)
    latest = np.maximum.accumulate(np.where(records, np.arange(x.shape[axis]), 0), -1)
    indices = np.moveaxis(latest, -1, axis)
    return m.take_along_axis(x, indices, axis), Output(indices, is_index=True, by_property=True)


def _found_so_far(
    answer: Sequence[Array], expected: Sequence[Array], x: Array, *, axis: int
) -> Iterator[Claim]:
    yield from claims_of_indices(answer[0], answer[1], x, axis)
    ahead = np.moveaxis(answer[1], axis, -1) > np.arange(x.shape[axis])
    yield Claim("no index lies ahead of its own position", np.count_nonzero(ahead))


_running_selection = partial(
    reduction,
    SELECTED,
    tiling=along_axis,
    dtypes=REALS,
    signed_zero=False,
    verify=_found_so_far,
    open_points="Which of equal elements is pointed at.",
)


@scalar_has_an_axis
@_running_selection(
    examples=[
        Example([2.0, 1.0, 3.0, nan, 9.0], gives=([2.0, 2.0, 3.0, nan, nan], [0, 0, 2, 3, 3]))
    ]
)
def cummax(x: Value, *, axis: int = -1) -> tuple[Value, Output]:
    """The largest element so far along an axis, or NaN after a NaN, and its position."""
    return _running_extreme(x, axis, np.maximum)


@scalar_has_an_axis
@_running_selection(examples=[Example([2.0, 3.0, 1.0], gives=([2.0, 2.0, 1.0], [0, 0, 2]))])
def cummin(x: Value, *, axis: int = -1) -> tuple[Value, Output]:
    """The smallest element so far along an axis, or NaN after a NaN, and its position."""
    return _running_extreme(x, axis, np.minimum)


def _differences(
    x: Value, prepend: Value | None, append: Value | None, *, axis: int, n: int, keeps_ends: bool
) -> Output:
    axis = axis_of(axis, x.ndim)
    require(n >= 0, "n must not be negative")
    whole = joined([part for part in (prepend, x, append) if part is not None], axis)
    rows = (whole if n or keeps_ends else x).moveaxis(axis, -1)
    length = rows.shape[-1]
    for _ in range(min(n, length)):
        rows = rows[..., 1:] - rows[..., :-1]
    if m.dtype() == "bool":
        rows = m.on_integers(lambda difference: difference % 2, rows)
    return Output(rows.moveaxis(-1, axis), customary=n > length)


@operator(
    ACCUMULATED,
    [
        Sample((5, 35)),
        Sample((5, 35), axis=0, n=2),
        Sample((5, 35), (5, 35), (5, 35), axis=0),
        Sample((5, 35), None, (5, 35), n=3),
        Sample((5, 35), n=0).edge("n of 0"),
        Sample((5, 35), axis=0, n=5).edge("n equal to the size"),
        Sample((0, 3)).edge("empty batch"),
        Sample(RANK_9, axis=4).edge("rank 9"),
        Sample((5, 35), n=-1).invalid("a negative n"),
        Sample((5, 35), (3, 35)).invalid("prepend of another shape"),
        Sample((5, 35), axis=2).invalid("axis out of range"),
    ],
    dtypes=NUMBERS,
    conventions=[
        Convention(
            Kind.OUTPUT_SHAPE,
            "an n of 0 keeps prepend and append",
            partial(_differences, keeps_ends=True),
        )
    ],
    open_points="An n above the size of the axis. Whether an n of 0 keeps prepend and append.",
    examples=[
        Example([1.0, 4.0, 9.0, 16.0], n=2, gives=[2.0, 2.0]),
        Example([1.0, 4.0], [0.0], [2.0], gives=[1.0, 3.0, -2.0]),
        Example([True, False, False], gives=[True, False], of="bool"),
    ],
    tiling=beside_axis,
)
def diff(
    x: Value,
    prepend: Value | None = None,
    append: Value | None = None,
    *,
    axis: int = -1,
    n: int = 1,
) -> Output:
    """x[i + 1] - x[i] along an axis, taken n times, after prepend and append are joined to x."""
    return _differences(x, prepend, append, axis=axis, n=n, keeps_ends=False)


diff_backward = backward(
    diff,
    nonfinite=Latitude.FIXED,
    examples=[Example([1.0, 4.0], [0.0, 0.0, 0.0], gives=[-1.0, -3.0, 4.0])],
)
