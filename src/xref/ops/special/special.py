"""Special functions that are one step from elementary: sinc, logit, xlogy and their kin."""

from collections.abc import Callable
from functools import partial
from math import inf, nan

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.numerics.function import Function, from_scipy
from xref.ops.common.derivatives import within_rounding
from xref.ops.common.precise import memoized
from xref.records.kinds import Kind
from xref.spec import Array, Example, Output, Value, backward, elementwise, m
from xref.spec.accuracy import ROUNDED
from xref.spec.answer import Latitude
from xref.spec.draw import Draw
from xref.spec.operator import Convention

FAMILY = "special"
_with_limits = partial(elementwise, nonfinite=Latitude.LIMIT)


def _sine_and_cosine(half_turns: Value) -> tuple[Value, Value]:
    """Of pi times the argument, which is reduced exactly, so that whole numbers give zeros."""
    whole = m.rint(half_turns.constant())
    fraction = half_turns - whole
    sign = np.where(np.fmod(whole.nearest(), 2) == 0, 1, -1)
    return sign * m.sin(m.pi() * fraction), sign * m.sin(m.pi() * (0.5 - abs(fraction)))


def _complex_sinc(z: Value) -> Output:
    a, b = z.real, z.imag
    sine, cosine = _sine_and_cosine(a)
    height = m.pi() * m.clip(b, -1024, 1024)  # every part that is not zero overflows by then
    real, imag, norm = sine * m.cosh(height), cosine * m.sinh(height), m.pi() * (a * a + b * b)
    quotient = m.make_complex((real * a + imag * b) / norm, (imag * a - real * b) / norm)
    result = m.where(z == 0, m.make_complex(1, 0), quotient)
    fits = abs(result) <= dtypes.format_of(m.dtype()).largest
    return Output(m.through(result, m.where(fits, m.cosh(height), 0)), customary=~fits)


@_with_limits(
    dtypes=dtypes.INEXACT,
    open_points="The parts of a complex result that is not finite.",
    examples=[
        Example([0.0, 0.5, 3.0, inf], gives=[1.0, 0.63661977, 0.0, 0.0]),
        Example([1j], of="complex64", gives=[3.6760779 + 0j]),
    ],
)
def sinc(x: Value) -> Value | Output:
    """sin(pi x) / (pi x), and 1 at 0."""
    if x.is_complex:
        return _complex_sinc(x)
    quotient = 0 + _sine_and_cosine(x)[0] / (m.pi() * x)
    # The textbook form rounds pi and then pi x, and each moves the result by about one roundoff.
    return m.through(m.where(x == 0, 1, m.where(m.isinf(x), 0, quotient)), 3 / 2)


def _slope_of_sinc(x: Value) -> Value:
    sine, cosine = _sine_and_cosine(x)
    slope = m.cancelling((cosine - sine / (m.pi() * x)) / x, 1)
    return m.where((x == 0) | m.isinf(x), 0, m.through(slope, 2))


def _clamped_logit(x: Value, eps: float | None, store: Callable[[Value], Value]) -> Value:
    plain = m.log(x / (1 - x))
    if eps is None:
        return plain
    low, high = store(m.lift(eps)), store(1 - m.lift(eps))
    ends = m.where(x < low, m.log(low / (1 - low)), m.log(high / (1 - high)))
    return m.where((x < low) | (x > high), ends, plain)


def _at_ends_of_logit(x: Value, *, eps: float | None) -> Array:
    if eps is None:
        return (x <= 0) | (x >= 1)
    return within_rounding(x, eps, eps) | within_rounding(x, 1 - eps) | (not 0 < eps < 0.5)


@elementwise(
    domain=(0.01, 0.99),
    variants=[{}, {"eps": 0.125}],
    conventions=[
        Convention(
            Kind.ROUNDED_LIMIT,
            "the limits eps and 1 - eps are rounded to the dtype",
            lambda x, *, eps: _clamped_logit(x, eps, m.as_stored),
        )
    ],
    open_points="An eps outside [0, 1/2].",
    examples=[
        Example([0.5, 0.75, 0.0, 2.0], gives=[0.0, 1.0986123, -inf, nan]),
        Example([0.0, 2.0], eps=0.25, gives=[-1.0986123, 1.0986123]),
    ],
)
def logit(x: Value, *, eps: float | None = None) -> Output:
    """log(x / (1 - x)), with x first limited to the range from eps to 1 - eps if eps is given."""
    unfixed = eps is not None and not 0 <= eps <= 0.5
    return Output(_clamped_logit(x, eps, lambda limit: limit), customary=unfixed)


def _unless_zero(x: Value, factor: Value, y: Value) -> Value:
    """x times a factor, or +0 where x is 0 and y is a number."""
    return m.where((x == 0) & ~m.isfinite(factor) & ~m.isnan(y), 0, 0 + x * factor)


def _zero_masks_nan(logarithm: Function) -> Convention:
    return Convention(
        Kind.NAN_HANDLING,
        "a zero x gives 0 even where y is NaN",
        lambda x, y: m.where(x == 0, 0, x * logarithm(y)),
    )


@elementwise(
    domain={"y": (0.01, 8)},
    conventions=[_zero_masks_nan(m.log)],
    examples=[Example([2.0, 0.0, 0.0], [2.0, -1.0, nan], gives=[1.3862944, 0.0, nan])],
)
def xlogy(x: Value, y: Value) -> Value:
    """x log(y), or 0 where x is 0 and y is not NaN."""
    return _unless_zero(x, m.log(y), y)


@elementwise(
    domain={"y": (-0.9, 8)},
    conventions=[_zero_masks_nan(m.log1p)],
    examples=[Example([2.0, 0.0, 0.0], [1.0, -1.0, nan], gives=[1.3862944, 0.0, nan])],
)
def xlog1py(x: Value, y: Value) -> Value:
    """x log(1 + y), or 0 where x is 0 and y is not NaN."""
    return _unless_zero(x, m.log1p(y), y)


@elementwise(
    ROUNDED,
    domain={"y": Draw.nonzero},
    examples=[Example([1.0, 0.0, 0.0, 1.0], [4.0, 0.0, nan, 0.0], gives=[0.25, 0.0, 0.0, inf])],
)
def xdivy(x: Value, y: Value) -> Value:
    """x / y, or 0 where x is 0."""
    return m.where(x == 0, 0, x / y)


@elementwise(
    domain=(0.01, 4),
    examples=[Example([0.5, 0.0, -1.0, inf], gives=[0.34657359, 0.0, -inf, -inf])],
)
def entr(x: Value) -> Value:
    """-x log(x), with 0 at 0 and -inf below it."""
    return m.where(x < 0, -inf, _unless_zero(-x, m.log(x), x))


# Beside its root at 0.37, Euler's constant and a logarithm cancel.
_expi = Function(
    from_scipy("expi"),
    memoized(gmpy2.eint),
    [lambda x, y: m.exp(x) / x],
    terms=lambda x: m.where((x > 0) & (x < 1), 1, 0),
)
_spence = Function(
    from_scipy("spence"),
    memoized(lambda x: gmpy2.li2(1 - x) if x >= 0 else gmpy2.nan()),
    [lambda x, y: m.where(x == 1, -1, m.log(x) / (1 - x))],
)


@_with_limits(
    domain=(0.05, 8),
    aliases=["expint"],
    open_points="A negative x, which not every definition admits.",
    examples=[Example([1.0, -1.0, 0.0], gives=[1.8951178, -0.21938393, -inf])],
)
def expi(x: Value) -> Output:
    """The exponential integral Ei: the principal value of the integral of exp(t) / t up to x."""
    return Output(_expi(x), limit=x <= 0)


@_with_limits(
    domain=(0.05, 8),
    open_points="A negative x, where the function is complex.",
    examples=[Example([1.0, 0.0, -1.0], gives=[0.21938393, inf, nan])],
)
def exp1(x: Value) -> Output:
    """The exponential integral E1: the integral of exp(-t) / t from x to infinity."""
    return Output(m.where(x < 0, nan, -_expi(-abs(x))), limit=x <= 0)


@_with_limits(
    domain=(0.01, 8),
    examples=[Example([0.0, 1.0, 2.0, -1.0], gives=[1.6449341, 0.0, -0.82246703, nan])],
)
def spence(x: Value) -> Value:
    """Spence's function: the integral of log(t) / (1 - t) from 1 to x. NaN below 0."""
    return _spence(x)


GRADIENTS = [
    backward(sinc, derivative=_slope_of_sinc),
    backward(logit, kinks=_at_ends_of_logit, aliases=["logit_grad"]),
    backward(xlogy, kinks=lambda x, y: y <= 0),
    backward(xlog1py, kinks=lambda x, y: y <= -1),
    backward(entr, derivative=lambda x: -1 - m.log(x), kinks=lambda x: x <= 0),
]
