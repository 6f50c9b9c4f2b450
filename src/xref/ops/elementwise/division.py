"""Whole quotients, remainders and common divisors."""

import math
from functools import partial
from math import inf, nan
from typing import Any

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.numerics.function import Function
from xref.records.kinds import Kind
from xref.spec import Example, Input, Output, Sample, Value, backward, elementwise, m
from xref.spec.accuracy import EXACT, ROUNDED, ROUNDED_IN_STEPS
from xref.spec.draw import Draw
from xref.spec.operator import Convention

FAMILY = "division"
_SMALLEST_OVER_MINUS_ONE = [
    Sample(Input((1,), fill=dtypes.integer_range(dtype)[0]), Input((1,), fill=-1))
    .edge("the smallest integer over -1")
    .only([dtype])
    for dtype in dtypes.SIGNED
]
_dividing = partial(
    elementwise, dtypes=dtypes.REALS, domain={"y": Draw.nonzero}, more=_SMALLEST_OVER_MINUS_ONE
)


def _floor_divide_as_python(x: Value, y: Value) -> Value:
    quotient = m.floor(x / y)
    below_zero = m.isinf(y) & m.isfinite(x) & (x * y < 0)
    return m.where(m.isinf(x) & (y != 0), nan, m.where(below_zero, -1, quotient))


@_dividing(
    ROUNDED_IN_STEPS,
    signed_zero=True,
    aliases=["floor_div"],
    open_points="An integer divided by 0, and the smallest integer divided by -1.",
    conventions=[
        Convention(
            Kind.INFINITE_OPERAND,
            "infinities act as in Python",
            _floor_divide_as_python,
            dtypes=dtypes.FLOATS,
        ),
        Convention(
            Kind.ROUNDED_QUOTIENT,
            "the quotient is rounded before the floor is taken",
            lambda x, y: m.floor(m.as_stored(x / y)),
            dtypes=dtypes.FLOATS,
        ),
    ],
    examples=[
        Example([7.0, -7.0, 1.0], [2.0, 2.0, 0.1], gives=[3.0, -4.0, 9.0]),
        Example([7, -7, 1], [2, 2, 0], gives=[3, -4, None], of="int32"),
    ],
)
def floor_divide(x: Value, y: Value) -> Value | Output:
    """The greatest integer that is not above the exact quotient x / y."""
    if not m.is_integer():
        return m.floor(x / y)
    quotient = m.on_integers(lambda a, b: a // b if b else 0, x, y)
    return Output(quotient, open=(y == 0) | m.overflows(quotient))


def _truncated_quotient(a: int, b: int) -> int:
    return int(gmpy2.t_div(a, b)) if b else 0


@_dividing(
    ROUNDED_IN_STEPS,
    aliases=["truncate_div", "trunc_divide"],
    open_points="An integer divided by 0, the smallest integer divided by -1, and the sign of 0.",
    conventions=[
        Convention(
            Kind.ROUNDED_QUOTIENT,
            "the quotient is rounded before its fraction is cut off",
            lambda x, y: m.trunc(m.as_stored(x / y)),
            dtypes=dtypes.FLOATS,
        ),
    ],
    examples=[
        Example([7.0, -7.0, 1.0], [2.0, 2.0, 0.0], gives=[3.0, -3.0, inf]),
        Example([7, -7, 1, -128], [2, 2, 0, -1], gives=[3, -3, None, None], of="int8"),
    ],
)
def truncate_divide(x: Value, y: Value) -> Value | Output:
    """The exact quotient x / y, rounded toward zero."""
    if not m.is_integer():
        return m.trunc(x / y)
    quotient = m.on_integers(_truncated_quotient, x, y)
    return Output(quotient, open=(y == 0) | m.overflows(quotient))


def _precise_remainder(x: Any, y: Any) -> Any:
    rest = gmpy2.fmod(x, y)
    if rest == 0:
        return gmpy2.copy_sign(rest, y)
    return rest + y if (rest < 0) != (y < 0) else rest


_remainder = Function(
    np.remainder, _precise_remainder, [lambda x, y, r: 1, lambda x, y, r: -m.floor(x / y)]
)


@_dividing(
    ROUNDED,
    signed_zero=True,
    aliases=["floor_mod"],
    open_points="The remainder of an integer divided by 0.",
    examples=[
        Example([7.0, -7.0, 6.0, -1.0], [2.5, 2.5, -3.0, inf], gives=[2.0, 0.5, -0.0, inf]),
        Example([7, -7, 1], [-3, 3, 0], gives=[-2, 2, None], of="int32"),
    ],
)
def remainder(x: Value, y: Value) -> Value | Output:
    """x - y floor(x / y), which has the sign of y, as Python's % does."""
    if m.is_integer():
        return Output(m.on_integers(lambda a, b: a % b if b else 0, x, y), open=y == 0)
    return _remainder(x, y)


@_dividing(
    EXACT,
    signed_zero=True,
    aliases=["truncate_mod"],
    open_points="The remainder of an integer divided by 0.",
    examples=[
        Example([7.0, -7.0, -6.0, -1.0], [2.5, 2.5, 3.0, inf], gives=[2.0, -2.0, -0.0, -1.0]),
        Example([7, -7, 1], [-3, 3, 0], gives=[1, -1, None], of="int32"),
    ],
)
def fmod(x: Value, y: Value) -> Value | Output:
    """x - y trunc(x / y), which has the sign of x, as C's fmod does."""
    if m.is_integer():
        return Output(x - y * m.on_integers(_truncated_quotient, x, y), open=y == 0)
    return m.fmod(x, y)


@elementwise(
    EXACT,
    dtypes=dtypes.INTEGERS,
    open_points="A result that does not fit the dtype.",
    examples=[Example([12, -12, 0, 0], [18, 8, -5, 0], gives=[6, 4, 5, 0])],
)
def gcd(x: Value, y: Value) -> Output:
    """The greatest common divisor, which is never negative. That of 0 and 0 is 0."""
    divisor = m.on_integers(math.gcd, x, y)
    return Output(divisor, open=m.overflows(divisor))


@elementwise(
    EXACT,
    dtypes=dtypes.INTEGERS,
    domain=(-11, 11),
    open_points="A result that does not fit the dtype.",
    examples=[Example([4, -4, 0, 100], [6, 10, 5, 3], gives=[12, 20, 0, None], of="int8")],
)
def lcm(x: Value, y: Value) -> Output:
    """The least common multiple, which is never negative, and is 0 if x or y is."""
    multiple = m.on_integers(math.lcm, x, y)
    return Output(multiple, open=m.overflows(multiple))


GRADIENTS = [
    backward(op, kinks=lambda x, y: (m.fmod(x, y) == 0) | (y == 0)) for op in (remainder, fmod)
]
