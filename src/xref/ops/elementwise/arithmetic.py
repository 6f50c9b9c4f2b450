"""Arithmetic, element by element."""

from functools import partial
from math import inf, nan

from xref.base.dtypes import ALL, INEXACT, NUMBERS, SIGNED
from xref.ops.elementwise._complex import ARITHMETIC_OPEN_POINTS, arithmetic_result
from xref.spec import Example, Output, Value, backward, elementwise, m
from xref.spec.accuracy import ACCUMULATED, EXACT, PROPAGATED, ROUNDED, SELECTED
from xref.spec.answer import Latitude
from xref.spec.draw import Draw

FAMILY = "arithmetic"
_ieee = partial(elementwise, ROUNDED, dtypes=NUMBERS, signed_zero=True)


@_ieee(
    aliases=["add_v2"],
    examples=[Example([1.5, inf, -0.0], [2.0, -inf, -0.0], gives=[3.5, nan, -0.0])],
)
def add(x: Value, y: Value) -> Value:
    """x + y. Integers wrap."""
    return x + y


@_ieee(
    aliases=["sub"],
    examples=[Example([1.5, inf, -0.0, 2.0], [2.0, inf, 0.0, 2.0], gives=[-0.5, nan, -0.0, 0.0])],
)
def subtract(x: Value, y: Value) -> Value:
    """x - y. Integers wrap."""
    return x - y


@_ieee(
    aliases=["mul"],
    open_points=ARITHMETIC_OPEN_POINTS,
    examples=[Example([1.5, inf, -1.0], [2.0, 0.0, 0.0], gives=[3.0, nan, -0.0])],
)
def multiply(x: Value, y: Value) -> Output:
    """x * y. Integers wrap."""
    return arithmetic_result(x * y, x, y)


@_ieee(
    dtypes=INEXACT,
    domain={"y": Draw.nonzero},
    aliases=["div", "true_divide", "real_div"],
    open_points=ARITHMETIC_OPEN_POINTS,
    examples=[Example([3.0, 1.0, 0.0], [2.0, -0.0, 0.0], gives=[1.5, -inf, nan])],
)
def divide(x: Value, y: Value) -> Output:
    """x / y."""
    return arithmetic_result(x / y, x, y)


@elementwise(
    ROUNDED,
    dtypes=ALL,
    aliases=["multiply_no_nan"],
    examples=[Example([nan, 0.0, 2.0], [0.0, inf, 3.0], gives=[0.0, nan, 6.0])],
)
def mul_no_nan(x: Value, y: Value) -> Output:
    """x * y, or 0 wherever y is 0, even if x is infinite or NaN."""
    x = m.where(y == 0, 0, x)
    return arithmetic_result(x * y, x, y)


@elementwise(
    ROUNDED,
    dtypes=INEXACT,
    aliases=["divide_no_nan"],
    examples=[Example([nan, 1.0, 3.0], [0.0, 0.0, 2.0], gives=[0.0, 0.0, 1.5])],
)
def div_no_nan(x: Value, y: Value) -> Output:
    """x / y, or 0 wherever y is 0."""
    x, y = m.where(y == 0, 0, x), m.where(y == 0, 1, y)
    return arithmetic_result(x / y, x, y)


@elementwise(SELECTED, dtypes=NUMBERS, examples=[Example([-1.5, -0.0], gives=[-1.5, -0.0])])
def positive(x: Value) -> Value:
    """x itself."""
    return x


def _wrapping(result: Value) -> Output:
    """The standard leaves it to a library what becomes of the smallest signed integer."""
    return Output(result, customary=m.dtype() in SIGNED and m.overflows(result))


@elementwise(
    EXACT,
    dtypes=NUMBERS,
    signed_zero=True,
    aliases=["neg"],
    open_points="The negative of the smallest signed integer.",
    examples=[Example([1.5, 0.0, -inf], gives=[-1.5, -0.0, inf])],
)
def negative(x: Value) -> Output:
    """-x. Unsigned integers wrap."""
    if x.is_complex:  # the standard does not tell it from 0 - x
        return Output(-x, any_sign=(x.real == 0, x.imag == 0))
    return _wrapping(-x)


@_ieee(
    aliases=["absolute", "complex_abs"],
    open_points="The magnitude of the smallest signed integer.",
    examples=[
        Example([-1.5, -0.0, -inf], gives=[1.5, 0.0, inf]),
        Example([3 - 4j, complex(nan, -inf)], gives=[5.0, inf], of="complex64"),
    ],
)
def abs_(x: Value) -> Output:
    """The magnitude of x. An infinite part makes it infinite, even if the other part is NaN."""
    return _wrapping(abs(x))


@elementwise(
    ROUNDED,
    dtypes=NUMBERS,
    aliases=["sgn"],
    open_points="The sign of a zero result. Complex numbers with an infinite part.",
    examples=[
        Example([-2.5, 0.0, 1e-40, nan], gives=[-1.0, 0.0, 1.0, nan]),
        Example([3 - 4j, 0j], gives=[0.6 - 0.8j, 0j], of="complex64"),
    ],
)
def sign(x: Value) -> Value | Output:
    """x / |x|, or 0 where x is 0. The sign of NaN is NaN."""
    if not x.is_complex:
        return m.where(x > 0, 1, m.where(x < 0, -1, x))
    size = m.where(x == 0, 1, abs(x))
    return Output(m.make_complex(x.real / size, x.imag / size), customary=m.isinf(x))


@_ieee(
    open_points=ARITHMETIC_OPEN_POINTS,
    examples=[Example([-1.5, -0.0, 2e19], gives=[2.25, 0.0, inf])],
)
def square(x: Value) -> Output:
    """x * x. Integers wrap."""
    return arithmetic_result(x * x, x)


@_ieee(
    dtypes=INEXACT,
    domain=Draw.nonzero,
    open_points=ARITHMETIC_OPEN_POINTS,
    examples=[Example([4.0, -0.0, -inf], gives=[0.25, -inf, -0.0])],
)
def reciprocal(x: Value) -> Output:
    """1 / x."""
    return arithmetic_result(1 / x, x)


@elementwise(
    PROPAGATED,
    dtypes=NUMBERS,
    open_points=ARITHMETIC_OPEN_POINTS,
    examples=[Example([1.0, inf], [3.5, inf], gives=[6.25, nan])],
)
def squared_difference(x: Value, y: Value) -> Output:
    """(x - y) times its conjugate. Integers wrap."""
    difference = x - y
    return arithmetic_result(difference.conj() * difference, x, y)


GRADIENTS = [
    backward(add, accuracy=ACCUMULATED, nonfinite=Latitude.FIXED),
    backward(subtract, accuracy=ACCUMULATED, nonfinite=Latitude.FIXED),
    backward(negative, accuracy=EXACT, nonfinite=Latitude.FIXED),
    backward(multiply),
    backward(
        divide,
        kinks=lambda x, y: y == 0,
        examples=[Example([2.0], [3.0], [4.0], gives=([0.5], [-0.375]))],
    ),
    backward(abs_, accuracy=EXACT, kinks=lambda x: x == 0),
    backward(square),
    backward(reciprocal, kinks=lambda x: x == 0),
    backward(squared_difference),
]
