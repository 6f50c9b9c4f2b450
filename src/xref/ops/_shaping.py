"""Ways for a formula to state its own slope, and the reach of its textbook form's errors."""

from collections.abc import Callable

import numpy as np

from xref import dtypes
from xref.numerics.arithmetic import current
from xref.numerics.value import Operand, chain
from xref.spec import Array, Value, m

# No form of a function is excused for losing more than about ten bits to cancellation.
_MOST_CANCELLED = 1024


def with_slope(
    x: Value, function: Callable[[Value], Value], slope: Callable[[Value], Value]
) -> Value:
    """`function(x)`, whose gradient comes from `slope(x)` and not from its steps."""
    plain = x.constant()
    result = function(plain)
    return Value(result.data, result.errors, [(x, lambda g: chain(g, slope(plain)))])


def at_most(x: Value, most: float) -> Value:
    """|x|, but no more than `most`."""
    return m.where(abs(x) < most, abs(x), most)


def through_exp(result: Value, exponent: Value) -> Value:
    """`result`, which kernels form as exp of a sum whose terms are as large as `exponent`.

    The sum's absolute error, a few roundings, is the result's relative error.
    """
    most = min(_MOST_CANCELLED, 1 / (128 * current().format.roundoff))
    return m.through(result, result.constant() * at_most(exponent.constant(), most) / 8)


def cancelling(result: Value, scale: Operand) -> Value:
    """`result`, whose steps cancel without limit: the loose bound stays small against `scale`."""
    if not result.errors:
        return result
    tight, loose = result.errors
    most = abs(m.lift(scale)).data * (4 * _MOST_CANCELLED * current().library_cost[1])
    return Value(result.data, (tight, np.where(loose < most, loose, most)), [(result, lambda g: g)])


def within_rounding(x: Value, edge: float, scale: float = 1.0) -> Array:
    """Where rounding an x made of terms of size `scale` can put it on either side of edge."""
    return abs(x - edge) <= 2 * abs(scale) * dtypes.format_of(m.dtype()).roundoff


def unrounded(x: Value) -> Value:
    """An intermediate value whose rounding a kernel is not excused for."""
    return Value(x.data, None, [(x, lambda g: g)])
