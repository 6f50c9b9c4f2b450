"""The accuracy rules: what is `ok`, and what is at least `imprecise`. See docs/accuracy.md."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array


@dataclass(frozen=True)
class Estimate:
    """What is known about some elements of an output when their bounds are wanted."""

    dtype: str
    size: Array
    ulp: Array
    tight: Array  # the running bound from the formula's own steps
    deviation: Array  # of a sound kernel, by the error model
    sensitivity: Callable[[], Array]  # the change that 1 ULP of each input causes


class _Ulps(NamedTuple):
    # Imprecise: a quotient formed as x * (1 / y), or a root by Newton's method, takes 2 or 3 steps.
    operation: int
    library: int  # ok in a library function
    function: int  # imprecise in one


# Where one ULP is a large part of any number, only the right rounding is ok.
_COARSE = _Ulps(1, 0, 1)
_BY_BITS = {
    4: _COARSE,
    6: _COARSE,
    8: _Ulps(1, 1, 2),
    16: _Ulps(2, 3, 4),
    32: _Ulps(4, 8, 32),
    64: _Ulps(4, 8, 32),
}


def _ulps(dtype: str) -> _Ulps:
    form = dtypes.format_of(dtype)
    return _COARSE if form.precision == 1 or form.tapers_at else _BY_BITS[form.bits]


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    # The tight bound, and what is admitted as imprecise beside what the error model admits.
    bounds: Callable[[Estimate], tuple[Array, Array]]
    is_modelled: bool = False  # a sound kernel's error is taken from the error model
    # The ULP that are admitted as imprecise in any element of a dtype.
    ulps: Callable[[str], int] = lambda dtype: 0
    tight_factor: int = 0  # of the running bound, where the tight bound is no more than that
    # The formula is one IEEE operation at most, so float64 and then the dtype round as if once.
    float64_suffices: bool = False
    # Errors that the tight bound always admits in a dtype: a short cut only.
    free_ulps: Callable[[str], int] = lambda dtype: 0


def _none(estimate: Estimate) -> tuple[Array, Array]:
    return np.zeros_like(estimate.ulp), np.zeros_like(estimate.ulp)


def _rounded_ulps(dtype: str) -> int:
    return _ulps(dtype).operation


def _few_ulps(estimate: Estimate) -> tuple[Array, Array]:
    return np.zeros_like(estimate.ulp), estimate.ulp * _rounded_ulps(estimate.dtype)


def _conditioned(estimate: Estimate) -> tuple[Array, Array]:
    own = estimate.ulp * _ulps(estimate.dtype).library
    # A narrow kernel works in float32, so it is that format's ULP of the input which counts.
    precision = dtypes.format_of(estimate.dtype).precision
    sensitivity = estimate.sensitivity() * 2.0 ** min(precision - 24, 0)
    # Bad conditioning, as in sin(1e30), must not grow a bound until it admits anything.
    scale = np.maximum(estimate.size, 1)
    tight = own + np.minimum(8 * sensitivity, scale / 1024)
    least = estimate.ulp * _ulps(estimate.dtype).function
    return tight, least + np.minimum(32 * sensitivity, scale / 4)


def underflow(dtype: str) -> float:
    """Steps that underflow lose whole subnormal units, which no relative error covers."""
    form = dtypes.format_of(dtype)
    is_modelled = form.min_exponent > -100  # the error model counts them step by step
    return form.smallest_subnormal * (
        max(form.bits // 8, 1) if is_modelled else 8 if form.bits < 32 else 32
    )


def _running(name: str, summary: str, factor: int) -> Rule:
    def bounds(estimate: Estimate) -> tuple[Array, Array]:
        return estimate.tight * factor, np.full_like(estimate.ulp, underflow(estimate.dtype))

    return Rule(name, summary + _AS_MODELLED, bounds, is_modelled=True, tight_factor=factor)


_AS_MODELLED = "; imprecise within the error that a sound kernel is expected to have."
SELECTED = Rule(
    "selected",
    "Exact: every element is a copy of an input element or a constant.",
    _none,
    float64_suffices=True,
)
EXACT = Rule("exact", "Exact: only the exact result, rounded once.", _none, float64_suffices=True)
EXACT_IN_STEPS = Rule("exact", EXACT.summary, _none)
ROUNDED = Rule(
    "correctly rounded",
    "Ok when correctly rounded; imprecise up to 4 ULP (2 in 16 bits, 1 in 8).",
    _few_ulps,
    ulps=_rounded_ulps,
    float64_suffices=True,
)
ROUNDED_IN_STEPS = Rule("correctly rounded", ROUNDED.summary, _few_ulps, ulps=_rounded_ulps)
CONDITIONED = Rule(
    "conditioned",
    "Ok within 8 ULP (3 in 16 bits, 1 in 8) plus 8 times the effect of 1 ULP of the input; "
    "imprecise within 32 ULP (4 in 16 bits, 2 in 8), or the error expected of the usual formula.",
    _conditioned,
    is_modelled=True,
    ulps=lambda dtype: _ulps(dtype).function,
    free_ulps=lambda dtype: _ulps(dtype).library,
)
ACCUMULATED = _running(
    "accumulated",
    "Ok within one rounding plus min(n, 4 sqrt n) u times the sum of the n absolute terms, with u "
    "at least float32's",
    1,
)
PROPAGATED = _running(
    "propagated",
    "Ok within twice the running error bound of the formula's steps in at least float32",
    2,
)
NORMWISE = _running(
    "normwise", "Ok within twice a bound that goes by the norm of the whole result", 2
)


def for_dtype(rule: Rule, dtype: str) -> Rule:
    """The rule as it applies to a dtype: complex arithmetic is never one IEEE operation."""
    return PROPAGATED if dtype in dtypes.COMPLEX and rule.bounds is _few_ulps else rule
