"""What the array API standard fixes about complex results, and what it leaves unspecified."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.numerics.rounding import rounded
from xref.ops.elementwise._complex_plane import OnPlane
from xref.spec import COMPLEX, INEXACT, Array, Draw, Function, Output, Value, elementwise, m
from xref.spec.draw import values_in

PartMasks: TypeAlias = tuple[Array | bool, Array | bool]
# From the argument's real and imaginary parts, the parts of the result that have no fixed sign.
Unsigned: TypeAlias = Callable[[Array, Array], PartMasks]

ARITHMETIC_OPEN_POINTS = "Complex results that overflow, or that involve an infinity or a NaN."
FUNCTION_OPEN_POINTS = (
    "For complex numbers, the signs that the standard's special cases leave open, and the sign of "
    "a zero part at any finite argument but 0."
)
# Declares a function whose special cases the standard lists.
analytic = partial(elementwise, dtypes=INEXACT, signed_zero=True, open_points=FUNCTION_OPEN_POINTS)


def extended(function: Function, on_plane: OnPlane) -> Function:
    """A real function together with its continuation to the complex plane."""

    def precise(x: Any) -> Any:
        return on_plane(x) if isinstance(x, gmpy2.mpc) else function.precise(x)

    return replace(function, precise=precise)


def real_range(low: float, high: float) -> Callable[[Draw], Array]:
    """A domain that confines real numbers only: complex ones come from all four quadrants."""
    return lambda draw: draw.usual() if draw.dtype in COMPLEX else values_in((low, high), draw)


def by_parts(function: Callable[[Value], Value], x: Value) -> Value:
    return m.make_complex(function(x.real), function(x.imag)) if x.is_complex else function(x)


def arithmetic_result(result: Value, *operands: Value, unfixed: Array | bool = False) -> Output:
    """Complex arithmetic is fixed only among finite numbers, and not in the sign of a zero part."""
    if not result.is_complex:
        return Output(result)
    stored = rounded(result.nearest(), m.dtype())
    unfixed = unfixed | ~np.isfinite(stored)
    for operand in operands:
        unfixed = unfixed | ~m.isfinite(operand)
    return Output(result, customary=unfixed, any_sign=(stored.real == 0, stored.imag == 0))


def unresolved(exponent: Array) -> Array:
    """Where a computed complex exponent is so large that it has no digits left for a phase."""
    return np.asarray(np.abs(exponent) * dtypes.format_of(m.dtype()).roundoff > 2.0**-8)


def function_result(
    result: Value, x: Value, unsigned: Unsigned | None = None, customary: Array | bool = False
) -> Output:
    """The value of a function whose special cases the standard lists."""
    if not result.is_complex:
        return Output(result)
    z, stored = x.nearest(), rounded(result.nearest(), m.dtype())
    unlisted = np.isfinite(z) & (z != 0)
    real, imag = unsigned(z.real, z.imag) if unsigned else (False, False)
    any_sign = real | (unlisted & (stored.real == 0)), imag | (unlisted & (stored.imag == 0))
    return Output(result, customary=customary, any_sign=any_sign)


def turned(unsigned: Unsigned) -> Unsigned:
    """The unspecified signs of -i f(iz), given those of f(z)."""
    return lambda a, b: unsigned(b, a)[::-1]
