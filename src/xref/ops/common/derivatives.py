"""Ways for a formula to state its own slope, and the reach of its textbook form's errors."""

from collections.abc import Callable
from dataclasses import replace

from xref.base import dtypes
from xref.numerics.allowances import MOST_CANCELLED
from xref.numerics.arithmetic import current
from xref.numerics.value import chain
from xref.spec import Array, Convention, Operator, Value, backward, m


def with_slope(
    x: Value, function: Callable[[Value], Value], slope: Callable[[Value], Value]
) -> Value:
    """`function(x)`, whose gradient comes from `slope(x)` and not from its steps."""
    plain = x.constant()
    return function(plain).with_gradient((x, lambda g: chain(g, slope(plain))))


def at_most(x: Value, most: float) -> Value:
    """|x|, but no more than `most`."""
    return m.where(abs(x) < most, abs(x), most)


def through_exp(result: Value, exponent: Value) -> Value:
    """`result`, which kernels form as exp of a sum whose terms are as large as `exponent`."""
    return m.through(result, result.constant() * lost_in_exp(exponent.constant()))


def lost_in_exp(exponent: Value) -> Value:
    """The terms for `m.through`, over the result, whose relative error is the sum's absolute."""
    form = current().format
    share = 1 / 8 if form.bits >= 32 else 1  # no library call is among those roundings
    return at_most(exponent, min(MOST_CANCELLED, 1 / (16 * form.roundoff))) * share


def within_rounding(x: Value, edge: float, scale: float = 1.0) -> Array:
    """Where rounding an x made of terms of size `scale` can put it on either side of edge."""
    return abs(x - edge) <= 2 * abs(scale) * dtypes.format_of(m.dtype()).roundoff


def gradient_conventions(op: Operator) -> list[Convention]:
    """The gradient of each other meaning of a forward operator."""
    return [
        replace(convention, formula=backward(replace(op, formula=convention.formula)).formula)
        for convention in op.conventions
        if convention.formula
    ]
