"""Softmax and its kin."""

from math import inf, nan

import numpy as np

from xref.numerics.arithmetic import current
from xref.numerics.value import added
from xref.ops._rank_zero import scalar_has_an_axis
from xref.ops._reducing import as_rows
from xref.ops._shaping import at_most, through_exp
from xref.spec import Array, Axis, Example, Output, Sample, Value, axis_of, backward, m, reduction
from xref.spec.accuracy import PROPAGATED, SELECTED

_INFINITE_ROW = "A row that holds +inf, or nothing but -inf."


def _normalized(x: Value, axis: int) -> Output:
    axis = axis_of(axis, x.ndim)
    if x.size == 0:
        return Output(x)
    peak = m.amax(x, axis).constant()
    weights = m.exp(x - peak)
    return Output(weights / weights.sum(axis, keepdims=True), customary=m.isinf(peak))


@scalar_has_an_axis
@reduction(
    PROPAGATED,
    aliases=["softmax_v2"],
    open_points=_INFINITE_ROW,
    examples=[Example([0.0, 1.0, -inf], gives=[0.26894142, 0.73105858, 0.0])],
)
def softmax(x: Value, *, axis: int = -1) -> Output:
    """exp(x) divided by its sum along an axis."""
    return _normalized(x, axis)


@scalar_has_an_axis
@reduction(
    PROPAGATED,
    open_points="A row that holds -inf, or nothing but +inf.",
    examples=[Example([0.0, 1.0, inf], gives=[0.73105858, 0.26894142, 0.0])],
)
def softmin(x: Value, *, axis: int = -1) -> Output:
    """The softmax of -x."""
    return _normalized(-x, axis)


def _first_largest(x: Value, axis: int) -> Array:
    positions = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - axis - 1))
    return np.asarray(positions == m.argmax(x, axis, keepdims=True))


@reduction(
    SELECTED,
    signed_zero=False,
    open_points="Whether a NaN counts as the largest element.",
    examples=[Example([1.0, 3.0, 3.0], gives=[0.0, 1.0, 0.0])],
)
def hardmax(x: Value, *, axis: int = -1) -> Output:
    """1 at the first largest element along an axis, and 0 elsewhere."""
    axis = axis_of(axis, x.ndim)
    if x.size == 0:
        return Output(x)
    with_nan = np.asarray(m.isnan(x).any(axis, keepdims=True))
    return Output(m.exactly(_first_largest(x, axis)), customary=with_nan)


def _log_of_total(shifted: Value, axis: int) -> Value:
    """log(sum(exp(shifted))) for rows whose largest element is 0.

    The textbook form adds that element's 1 to the rest, and so loses a small rest. Its error
    is the loose bound; the value and the tight bound are those of log1p(rest).
    """
    weights = m.exp(shifted)
    textbook = m.log(weights.sum(axis, keepdims=True))
    rest = m.where(_first_largest(shifted, axis) & (shifted == 0), 0, weights.constant())
    stable = m.log1p(rest.sum(axis, keepdims=True))
    errors = stable.errors and textbook.errors and (stable.errors[0], textbook.errors[1])
    return Value(stable.data, errors, [(textbook, lambda g: g)])


@scalar_has_an_axis
@reduction(
    PROPAGATED,
    aliases=["log_softmax_v2"],
    open_points=_INFINITE_ROW,
    examples=[
        Example([0.0, 1.0, -inf], gives=[-1.3132617, -0.31326169, -inf]),
        Example([30.0, 0.0], gives=[-9.357623e-14, -30.0]),
    ],
)
def log_softmax(x: Value, *, axis: int = -1) -> Output:
    """The logarithm of softmax(x)."""
    axis = axis_of(axis, x.ndim)
    if x.size == 0:
        return Output(x)
    peak = m.amax(x, axis).constant()
    shifted = x - peak
    return Output(shifted - _log_of_total(shifted, axis), customary=m.isinf(peak))


def _reused_in_gradient(total: Value) -> Value:
    """A log-sum whose gradient kernels form as exp(x - total), from the rounded total."""
    plain = total.constant()
    return Value(total.data, total.errors, [(total, lambda g: through_exp(g, plain))])


@scalar_has_an_axis
@reduction(
    PROPAGATED,
    aliases=["reduce_log_sum_exp"],
    examples=[
        Example([[0.0, 1.0], [inf, 0.0], [-inf, -inf]], axis=1, gives=[1.3132617, inf, -inf]),
        Example([1000.0, 1000.0], gives=1000.6931),
        Example([], gives=-inf),
    ],
)
def logsumexp(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The logarithm of the sum of exp(x) along the axes. For no elements it is -inf."""
    rows, shape = as_rows(x, axis, keepdims)
    if rows.size == 0:
        return m.exactly(np.full(shape, -inf))
    peak = m.amax(rows, 1).constant()
    total = peak + _log_of_total(m.where(m.isinf(peak), 0, rows - peak), 1)
    return _reused_in_gradient(total).reshape(*shape)


# A sum of exponentials as (peak, rest), which stands for exp(peak) (1 + rest).
_Sum = tuple[Value, Value]


def _joined(first: _Sum, second: _Sum) -> _Sum:
    leads = (first[0] >= second[0]) | m.isnan(first[0])
    peak, rest = (m.where(leads, a, b) for a, b in zip(first, second, strict=True))
    lower, others = (m.where(leads, b, a) for a, b in zip(first, second, strict=True))
    return peak, rest + (1 + others) * m.exp(m.where(m.isinf(peak), 0, lower - peak))


def _running(sums: _Sum) -> _Sum:
    """The running totals along axis 0, by pairs, so that the steps are whole arrays."""

    def part(whole: _Sum, positions: slice) -> _Sum:
        return whole[0][positions], whole[1][positions]

    length = sums[0].shape[0]
    if length < 2:
        return sums
    odd = _running(_joined(part(sums, slice(0, -1, 2)), part(sums, slice(1, None, 2))))
    even = _joined(part(odd, slice((length - 1) // 2)), part(sums, slice(2, None, 2)))
    order = np.argsort(np.r_[0:length:2, 1:length:2])
    peak, rest = (m.concat([sums[n][:1], even[n], odd[n]])[order] for n in (0, 1))
    return peak, rest


def _running_logsumexp(x: Value) -> Value:
    peaks = x.constant()
    # Each element's rest is 0, and carries its gradient.
    peak, rest = _running((peaks, m.where(m.isfinite(x), x - peaks, 0)))
    above = m.log1p(rest)
    total = peak + above
    if total.errors:
        # A kernel goes one element at a time, and may round its running logarithm at each.
        tight, loose = current().summing_cost(np.indices(x.shape)[0] + 1)
        size = m.where(m.isfinite(total), abs(total), 0).data
        stepwise = at_most(above, 1).data * tight, (1 + size) * loose
        total = m.through(
            Value(total.data, added(total.errors, stepwise), [(total, lambda g: g)]), 1
        )
    return _reused_in_gradient(total)


@scalar_has_an_axis
@reduction(
    PROPAGATED,
    variants=[{}, {"reverse": True}],
    more=[Sample((5, 35), exclusive=True).edge("exclusive, which starts at -inf")],
    aliases=["cumulative_logsumexp", "cumlogsumexp"],
    examples=[
        Example([-inf, 0.0, 1.0, 1e30, nan], gives=[-inf, 0.0, 1.3132617, 1e30, nan]),
        Example([5.0, 1.0, 0.0], exclusive=True, reverse=True, gives=[1.3132617, 0.0, -inf]),
    ],
)
def logcumsumexp(
    x: Value, *, axis: int = -1, exclusive: bool = False, reverse: bool = False
) -> Value:
    """The logarithm of the running sum of exp(x) along an axis: from the end if reverse is set,
    and without each element itself if exclusive is."""
    axis = axis_of(axis, x.ndim)
    if x.size == 0:
        return x
    direction = slice(None, None, -1 if reverse else 1)
    totals = _running_logsumexp(x.moveaxis(axis, 0)[direction])
    if exclusive:
        totals = m.concat([np.full((1, *totals.shape[1:]), -inf), totals[:-1]])
    return totals[direction].moveaxis(0, axis)


GRADIENTS = [
    backward(softmax, examples=[Example([1.0, 0.0], [3.0, 3.0], gives=[0.25, -0.25])]),
    backward(softmin),
    backward(log_softmax),
    backward(logsumexp, examples=[Example(1.0, [1e30, 1e30], gives=[0.5, 0.5])]),
    backward(logcumsumexp),
]
