"""The accuracy rules. Each gives a tight and a loose bound; docs/accuracy.md derives them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xref import dtypes
from xref.numerics.rounding import Array


@dataclass(frozen=True)
class Estimate:
    """What is known about some elements of an output when their bounds are wanted."""

    dtype: str
    size: Array
    ulp: Array
    tight: Array  # the running bounds from the formula's own steps
    loose: Array
    sensitivity: Callable[[], Array]  # the change that 1 ULP of each input causes

    @property
    def bits(self) -> int:
        return dtypes.format_of(self.dtype).bits


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    bounds: Callable[[Estimate], tuple[Array, Array]]
    # The formula is one IEEE operation at most, so float64 and then the dtype round as if once.
    float64_suffices: bool = False
    # Errors that the tight bound always admits, by the width of the dtype: a short cut only.
    free_ulps: Callable[[int], int] = lambda bits: 0


def _none(estimate: Estimate) -> tuple[Array, Array]:
    return np.zeros_like(estimate.ulp), np.zeros_like(estimate.ulp)


def _few_ulps(estimate: Estimate) -> tuple[Array, Array]:
    # A quotient formed as x * (1 / y), or a root by Newton's method, is off by 2 or 3 roundings.
    return np.zeros_like(estimate.ulp), estimate.ulp * {8: 1, 16: 2}.get(estimate.bits, 4)


def _library_ulps(bits: int) -> int:
    return {8: 1, 16: 3}.get(bits, 8)


def _conditioned(estimate: Estimate) -> tuple[Array, Array]:
    own = estimate.ulp * _library_ulps(estimate.bits)
    # A narrow kernel works in float32, so it is that format's ULP of the input which counts.
    precision = dtypes.format_of(estimate.dtype).precision
    sensitivity = estimate.sensitivity() * 2.0 ** min(precision - 24, 0)
    # Bad conditioning, as in sin(1e30), must not grow a bound until it admits anything.
    scale = np.maximum(estimate.size, 1)
    tight = own + np.minimum(8 * sensitivity, scale / 1024)
    least = estimate.ulp * {8: 2, 16: 4}.get(estimate.bits, 32)
    return tight, np.maximum(estimate.loose, least + np.minimum(32 * sensitivity, scale / 4))


def _running(tight_slack: int, loose_slack: int) -> Callable[[Estimate], tuple[Array, Array]]:
    def bounds(estimate: Estimate) -> tuple[Array, Array]:
        # Steps that underflow lose whole subnormal units, which no relative bound covers.
        underflow = dtypes.format_of(estimate.dtype).smallest_subnormal
        underflow *= {8: 1, 16: 2}.get(estimate.bits, 32)
        slack = 1 if estimate.bits == 8 else loose_slack
        return estimate.tight * tight_slack, estimate.loose * slack + underflow

    return bounds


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
    float64_suffices=True,
)
ROUNDED_IN_STEPS = Rule("correctly rounded", ROUNDED.summary, _few_ulps)
CONDITIONED = Rule(
    "conditioned",
    "Ok within 8 ULP (3 in 16 bits, 1 in 8) plus 8 times the effect of 1 ULP of the input; "
    "imprecise within 32 eps (4 in 16 bits) of the formula's terms.",
    _conditioned,
    free_ulps=_library_ulps,
)
ACCUMULATED = Rule(
    "accumulated",
    "Ok within one rounding plus min(n, 4 sqrt n) u times the sum of the n absolute terms, with u "
    "at least float32's; imprecise within n u times that sum, and never above 0.1% of it.",
    _running(1, 1),
)
PROPAGATED = Rule(
    "propagated",
    "Ok within twice the running error bound of the formula's steps in at least float32; "
    "imprecise within three times that bound with each step stored in the dtype.",
    _running(2, 3),
)
NORMWISE = Rule(
    "normwise",
    "As `propagated`, with each element's error measured against the norm of the whole result.",
    _running(2, 3),
)


def for_dtype(rule: Rule, dtype: str) -> Rule:
    """The rule as it applies to a dtype: complex arithmetic is never one IEEE operation."""
    return PROPAGATED if dtype in dtypes.COMPLEX and rule.bounds is _few_ulps else rule
