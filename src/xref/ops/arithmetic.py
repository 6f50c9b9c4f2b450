"""Arithmetic, element by element."""

from math import inf, nan

from xref.spec import (
    ALL,
    FLOATS,
    INEXACT,
    NUMBERS,
    REALS,
    Array,
    Convention,
    Draw,
    Example,
    Output,
    Value,
    elementwise,
    m,
)
from xref.spec.accuracy import ROUNDED, ROUNDED_IN_STEPS


def _complex_limits(result: Value, *operands: Value) -> Output:
    """The array API leaves complex arithmetic open once an infinity or a NaN is involved."""
    if not result.is_complex:
        return Output(result)
    unfixed = ~m.isfinite(result)
    for operand in operands:
        unfixed = unfixed | ~m.isfinite(operand)
    return Output(result, customary=unfixed, any_sign=(result.real == 0, result.imag == 0))


@elementwise(
    ROUNDED,
    dtypes=NUMBERS,
    signed_zero=True,
    aliases=["add_v2"],
    examples=[Example([1.5, inf, -0.0], [2.0, -inf, -0.0], gives=[3.5, nan, -0.0])],
)
def add(x: Value, y: Value) -> Value:
    """x + y. Integers wrap."""
    return x + y


@elementwise(
    ROUNDED,
    dtypes=NUMBERS,
    signed_zero=True,
    aliases=["mul"],
    open_points="Complex products that involve an infinity or a NaN.",
    examples=[Example([1.5, inf, -1.0], [2.0, 0.0, 0.0], gives=[3.0, nan, -0.0])],
)
def multiply(x: Value, y: Value) -> Output:
    """x * y. Integers wrap."""
    return _complex_limits(x * y, x, y)


@elementwise(
    ROUNDED,
    dtypes=INEXACT,
    domain={"y": Draw.nonzero},
    signed_zero=True,
    aliases=["div", "true_divide", "real_div"],
    open_points="Complex quotients that involve an infinity, a NaN or a zero divisor.",
    examples=[Example([3.0, 1.0, 0.0], [2.0, -0.0, 0.0], gives=[1.5, -inf, nan])],
)
def divide(x: Value, y: Value) -> Output:
    """x / y."""
    return _complex_limits(x / y, x, y)


@elementwise(
    ROUNDED,
    dtypes=ALL,
    aliases=["multiply_no_nan"],
    examples=[Example([nan, 0.0, 2.0], [0.0, inf, 3.0], gives=[0.0, nan, 6.0])],
)
def mul_no_nan(x: Value, y: Value) -> Output:
    """x * y, or 0 wherever y is 0, even if x is infinite or NaN."""
    x = m.where(y == 0, 0, x)
    return _complex_limits(x * y, x, y)


@elementwise(
    ROUNDED,
    dtypes=INEXACT,
    aliases=["divide_no_nan"],
    examples=[Example([nan, 1.0, 3.0], [0.0, 0.0, 2.0], gives=[0.0, 0.0, 1.5])],
)
def div_no_nan(x: Value, y: Value) -> Output:
    """x / y, or 0 wherever y is 0."""
    x, y = m.where(y == 0, 0, x), m.where(y == 0, 1, y)
    return _complex_limits(x / y, x, y)


def _floor_divide_as_python(x: Value, y: Value) -> Value:
    quotient = m.floor(x / y)
    below_zero = m.isinf(y) & m.isfinite(x) & (x * y < 0)
    return m.where(m.isinf(x) & (y != 0), nan, m.where(below_zero, -1, quotient))


@elementwise(
    ROUNDED_IN_STEPS,
    dtypes=REALS,
    domain={"y": Draw.nonzero},
    signed_zero=True,
    aliases=["floor_div"],
    open_points="An integer divided by 0, and the smallest integer divided by -1.",
    conventions=[
        Convention(
            "infinite_operand",
            "infinities act as in Python",
            _floor_divide_as_python,
            dtypes=FLOATS,
        ),
        Convention(
            "rounded_quotient",
            "the quotient is rounded before the floor is taken",
            lambda x, y: m.floor(m.as_stored(x / y)),
            dtypes=FLOATS,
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


def _exponents(draw: Draw) -> Array:
    return draw.uniform(-3, 3) if draw.dtype in INEXACT else draw.uniform(0, 5)


@elementwise(
    dtypes=NUMBERS,
    domain={"x": (0.1, 4), "y": _exponents},
    signed_zero=True,
    aliases=["power"],
    open_points="A negative integer exponent. Complex powers of 0, and with an infinity or a NaN.",
    examples=[
        Example([2.0, -inf, -0.0, nan, -8.0], [3.0, 0.5, 0.5, 0.0, 0.5], gives=[8, inf, 0, 1, nan]),
        Example([2, 3, 2], [7, 2, -1], gives=[-128, 9, None], of="int8"),
    ],
)
def pow_(x: Value, y: Value) -> Output:
    """x to the power y, with the special cases of IEEE 754. Integers wrap."""
    if m.is_integer():
        return Output(m.on_integers(lambda a, b: pow(a, max(b, 0), 2**64), x, y), open=y < 0)
    if not (x.is_complex or y.is_complex):
        return Output(m.power(x, y))
    power = m.power(x, y)
    unfixed = (x == 0) | ~(m.isfinite(x) & m.isfinite(y) & m.isfinite(power))
    return Output(power, customary=unfixed, any_sign=(power.real == 0, power.imag == 0))
