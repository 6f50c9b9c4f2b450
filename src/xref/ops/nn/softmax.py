"""Softmax and its kin."""

from dataclasses import replace
from functools import partial
from math import inf, nan
from typing import Any

import numpy as np

from xref.numerics import exponentials
from xref.numerics.allowances import as_term, in_turn
from xref.numerics.arithmetic import current
from xref.numerics.exponentials import log_of_row_totals, log_of_total, peak_of
from xref.ops.common.derivatives import at_most, lost_in_exp, through_exp
from xref.ops.common.outputs import value_of
from xref.ops.common.rank_zero import scalar_has_an_axis
from xref.ops.common.reducing import as_rows
from xref.spec import Array, Example, Output, Sample, Value, backward, m, reduction
from xref.spec.accuracy import PROPAGATED, SELECTED
from xref.spec.checks import axis_of
from xref.spec.operator import Operator
from xref.spec.signature import Axis
from xref.spec.tiling import along_axis

FAMILY = "softmax"
_INFINITE_ROW = "A row that holds +inf, or nothing but -inf."
_along_rows = partial(reduction, PROPAGATED, tiling=along_axis)


def _normalized(x: Value, axis: int) -> Output:
    axis = axis_of(axis, x.ndim)
    if x.size == 0:
        return Output(x)
    shares, peak = exponentials.softmax(x, axis)
    return Output(shares, customary=m.isinf(peak))


@scalar_has_an_axis
@_along_rows(
    aliases=["softmax_v2"],
    open_points=_INFINITE_ROW,
    examples=[Example([0.0, 1.0, -inf], gives=[0.26894142, 0.73105858, 0.0])],
    masked=["x"],
)
def softmax(x: Value, *, axis: int = -1) -> Output:
    """exp(x) divided by its sum along an axis."""
    return _normalized(x, axis)


@scalar_has_an_axis
@_along_rows(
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
    tiling=along_axis,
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


@scalar_has_an_axis
@_along_rows(
    aliases=["log_softmax_v2"],
    open_points=_INFINITE_ROW,
    examples=[
        Example([0.0, 1.0, -inf], gives=[-1.3132617, -0.31326169, -inf]),
        Example([30.0, 0.0], gives=[-9.357623e-14, -30.0]),
    ],
    masked=["x"],
)
def log_softmax(x: Value, *, axis: int = -1) -> Output:
    """The logarithm of softmax(x)."""
    axis = axis_of(axis, x.ndim)
    if x.size == 0:
        return Output(x)
    peak = peak_of(x, axis)
    shifted = x - peak
    # Kernels also subtract the peak and the logarithm together.
    logs = m.through(
        shifted - log_of_total(shifted, peak, axis), at_most(peak, 1024), is_shared=True
    )
    return Output(logs, customary=m.isinf(peak))


def _reused_in_gradient(total: Value) -> Value:
    """A log-sum whose gradient kernels form as exp(x - total), from the rounded total."""
    # Its rounding goes by its binade, in which it is spread evenly.
    plain = m.exactly(np.ldexp(0.7, np.frexp(total.nearest())[1]))
    return total.with_gradient((total, lambda g: through_exp(g, plain)))


@scalar_has_an_axis
@reduction(
    PROPAGATED,
    aliases=["reduce_log_sum_exp"],
    examples=[
        Example([[0.0, 1.0], [inf, 0.0], [-inf, -inf]], axis=1, gives=[1.3132617, inf, -inf]),
        Example([1000.0, 1000.0], gives=1000.6931),
        Example([], gives=-inf),
    ],
    masked=["x"],
)
def logsumexp(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The logarithm of the sum of exp(x) along the axes. For no elements it is -inf."""
    rows, shape = as_rows(x, axis, keepdims)
    if rows.size == 0:
        return m.exactly(np.full(shape, -inf))
    peak = peak_of(rows, 1)
    total = peak + log_of_row_totals(rows, peak)
    # A kernel may keep the logarithm itself in its register, as logaddexp does.
    size = m.where(m.isfinite(total), abs(total.constant()), 0).data
    total = m.as_written(total, as_term(total, rows.shape[1], size))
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
    # A kernel goes one element at a time, and may round its running logarithm at each.
    count, plain = np.indices(x.shape)[0] + 1, total.constant()
    size = 1 + m.where(m.isfinite(plain), abs(plain), 0).data
    stepwise = in_turn(total, size, count, 0)
    total = m.through(m.as_written(in_turn(total, at_most(above, 1).data, count, 0), stepwise), 1)
    return _reused_in_gradient(total)


@scalar_has_an_axis
@_along_rows(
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


def _logcumsumexp_backward() -> Operator:
    """Kernels add up the logarithms of the positive terms and of the negative ones apart."""
    gradient = backward(logcumsumexp)

    def formula(grad: Value, x: Value, **attrs: Any) -> Output:
        output: Output = gradient.formula(grad, x, **attrs)[0]
        if not current().model.tracks_variance:
            return output
        with current().untracked():
            size = value_of(gradient.formula(abs(grad), x, **attrs)[0])
            exponent = abs(x) + m.where(size > 0, abs(m.log(size)), 0) + 2
            terms = size * lost_in_exp(exponent)
        return replace(output, value=m.through(value_of(output), terms))

    return replace(gradient, formula=formula)


GRADIENTS = [
    backward(softmax, examples=[Example([1.0, 0.0], [3.0, 3.0], gives=[0.25, -0.25])]),
    backward(softmin),
    backward(log_softmax),
    backward(logsumexp, examples=[Example(1.0, [1e30, 1e30], gives=[0.5, 0.5])]),
    _logcumsumexp_backward(),
]
