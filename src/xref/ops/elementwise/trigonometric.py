"""Trigonometric and hyperbolic functions, and their inverses."""

from math import inf, nan, pi

import gmpy2
import numpy as np

from xref.ops.elementwise import _complex_plane as plane
from xref.ops.elementwise._complex import (
    PartMasks,
    analytic,
    extended,
    function_result,
    real_range,
    turned,
)
from xref.spec import Array, Example, Function, Output, Value, backward, elementwise, m

FAMILY = "trigonometric"


def _from_output(derivative: Value, y: Value) -> Value:
    """Some kernels rebuild this derivative from the rounded output y, through exp(y)."""
    return m.through(derivative, derivative * y)


_sin, _cos = extended(m.sin, plane.sin), extended(m.cos, plane.cos)
_sinh, _cosh = extended(m.sinh, plane.sinh), extended(m.cosh, plane.cosh)
_tanh = extended(m.tanh, plane.tanh)
_tan = extended(Function(np.tan, gmpy2.tan, [lambda x, y: 1 + y * y]), plane.tan)
_asin = extended(Function(np.arcsin, gmpy2.asin, [lambda x, y: 1 / m.sqrt(1 - x * x)]), plane.asin)
_acos = extended(Function(np.arccos, gmpy2.acos, [lambda x, y: -1 / m.sqrt(1 - x * x)]), plane.acos)
_atan = extended(Function(np.arctan, gmpy2.atan, [lambda x, y: 1 / (1 + x * x)]), plane.atan)
_asinh = extended(
    Function(np.arcsinh, gmpy2.asinh, [lambda x, y: _from_output(1 / m.sqrt(x * x + 1), y)]),
    plane.asinh,
)
_acosh = extended(
    Function(np.arccosh, gmpy2.acosh, [lambda x, y: _from_output(1 / m.sqrt(x * x - 1), y)]),
    plane.acosh,
)
_atanh = extended(Function(np.arctanh, gmpy2.atanh, [lambda x, y: 1 / (1 - x * x)]), plane.atanh)
angle_of = Function(
    np.arctan2,
    gmpy2.atan2,
    [lambda y, x, angle: x / (x * x + y * y), lambda y, x, angle: -y / (x * x + y * y)],
)


def _sinh_unsigned(a: Array, b: Array) -> PartMasks:
    return ~np.isfinite(b), False


def _cosh_unsigned(a: Array, b: Array) -> PartMasks:
    return ~np.isfinite(b), ~np.isfinite(b) | np.isnan(a)


def _tanh_unsigned(a: Array, b: Array) -> PartMasks:
    return False, np.isinf(a)  # the standard has +0 there, and C has 0 sin(2b)


def _odd_inverse_unsigned(a: Array, b: Array) -> PartMasks:
    return np.isnan(a), False


@analytic(
    examples=[
        Example([-0.0, pi / 6, inf], gives=[-0.0, 0.5, nan]),
        Example([1 + 1j], gives=[1.2984576 + 0.63496391j], of="complex64"),
    ]
)
def sin(x: Value) -> Output:
    """The sine of an angle in radians."""
    return function_result(_sin(x), x, turned(_sinh_unsigned))


@analytic(
    examples=[
        Example([-0.0, pi / 3, inf], gives=[1.0, 0.5, nan]),
        Example([1 + 1j], gives=[0.83373003 - 0.98889771j], of="complex64"),
    ]
)
def cos(x: Value) -> Output:
    """The cosine of an angle in radians."""
    return function_result(_cos(x), x, lambda a, b: _cosh_unsigned(b, a))


@analytic(
    examples=[
        Example([-0.0, pi / 4, inf], gives=[-0.0, 1.0, nan]),
        Example([1 + 1j], gives=[0.27175259 + 1.0839233j], of="complex64"),
    ]
)
def tan(x: Value) -> Output:
    """The tangent of an angle in radians."""
    older_c = (x.imag == 0) & ~m.isfinite(x.real)
    return function_result(_tan(x), x, turned(_tanh_unsigned), older_c)


@analytic(
    domain=real_range(-1, 1),
    aliases=["arcsin"],
    examples=[
        Example([-0.0, 0.5, 2.0], gives=[-0.0, pi / 6, nan]),
        Example([complex(2, -0.0)], gives=[pi / 2 - 1.3169579j], of="complex64"),
    ],
)
def asin(x: Value) -> Output:
    """The principal arc sine, with branch cuts along the real axis beyond -1 and 1."""
    return function_result(_asin(x), x, turned(_odd_inverse_unsigned))


@analytic(
    domain=real_range(-1, 1),
    aliases=["arccos"],
    examples=[
        Example([1.0, 0.5, 2.0], gives=[0.0, pi / 3, nan]),
        Example([complex(-2, 0.0)], gives=[pi - 1.3169579j], of="complex64"),
    ],
)
def acos(x: Value) -> Output:
    """The principal arc cosine, with branch cuts along the real axis beyond -1 and 1."""
    return function_result(_acos(x), x, lambda a, b: (False, np.isnan(b)))


@analytic(
    aliases=["arctan"],
    examples=[
        Example([-0.0, 1.0, -inf], gives=[-0.0, pi / 4, -pi / 2]),
        Example([complex(-0.0, 2)], gives=[-pi / 2 + 0.54930614j], of="complex64"),
    ],
)
def atan(x: Value) -> Output:
    """The principal arc tangent, with branch cuts along the imaginary axis beyond -i and i."""
    return function_result(_atan(x), x, turned(_odd_inverse_unsigned))


@elementwise(
    signed_zero=True,
    aliases=["arctan2"],
    examples=[
        Example(
            [1.0, -0.0, -0.0, inf], [1.0, -0.0, 0.0, -inf], gives=[pi / 4, -pi, -0.0, 0.75 * pi]
        )
    ],
)
def atan2(y: Value, x: Value) -> Value:
    """The angle of the point (x, y), from -pi to pi. The sign of a zero counts."""
    return angle_of(y, x)


@analytic(
    examples=[
        Example([-0.0, 1.0, 89.0], gives=[-0.0, 1.1752012, 2.2448064e38]),
        Example([1 + 1j], gives=[0.63496391 + 1.2984576j], of="complex64"),
    ]
)
def sinh(x: Value) -> Output:
    """The hyperbolic sine."""
    return function_result(_sinh(x), x, _sinh_unsigned)


@analytic(
    examples=[
        Example([-0.0, 1.0, -inf], gives=[1.0, 1.5430806, inf]),
        Example([1 + 1j], gives=[0.83373003 + 0.98889771j], of="complex64"),
    ]
)
def cosh(x: Value) -> Output:
    """The hyperbolic cosine."""
    return function_result(_cosh(x), x, _cosh_unsigned)


@analytic(
    examples=[
        Example([-0.0, 0.5, inf], gives=[-0.0, 0.46211716, 1.0]),
        Example([1 + 1j, 1e30 + 1j], gives=[1.0839233 + 0.27175259j, 1], of="complex64"),
    ],
)
def tanh(x: Value) -> Output:
    """The hyperbolic tangent."""
    older_c = (x.real == 0) & ~m.isfinite(x.imag)  # the standard admits NaN for the zero part
    return function_result(_tanh(x), x, _tanh_unsigned, older_c)


@analytic(
    aliases=["arcsinh"],
    examples=[
        Example([-0.0, 1.0, -inf], gives=[-0.0, 0.88137359, -inf]),
        Example([complex(-0.0, 2)], gives=[complex(-1.3169579, pi / 2)], of="complex64"),
    ],
)
def asinh(x: Value) -> Output:
    """The inverse hyperbolic sine, with branch cuts along the imaginary axis beyond -i and i."""
    return function_result(_asinh(x), x, _odd_inverse_unsigned)


@analytic(
    domain=real_range(1, 8),
    aliases=["arccosh"],
    examples=[
        Example([1.0, 2.0, 0.5], gives=[0.0, 1.3169579, nan]),
        Example([complex(-2, -0.0)], gives=[complex(1.3169579, -pi)], of="complex64"),
    ],
)
def acosh(x: Value) -> Output:
    """The inverse hyperbolic cosine, with a branch cut along the real axis below 1."""
    older_c = (x.real == 0) & m.isnan(x.imag)
    return function_result(_acosh(x), x, lambda a, b: (False, np.isnan(b)), older_c)


@analytic(
    domain=real_range(-0.99, 0.99),
    aliases=["arctanh"],
    examples=[
        Example([-0.0, 0.5, -1.0, 2.0], gives=[-0.0, 0.54930614, -inf, nan]),
        Example([complex(2, -0.0)], gives=[complex(0.54930614, -pi / 2)], of="complex64"),
    ],
)
def atanh(x: Value) -> Output:
    """The inverse hyperbolic tangent, with branch cuts along the real axis beyond -1 and 1."""
    return function_result(_atanh(x), x, _odd_inverse_unsigned)


@elementwise(domain=(-360, 360), aliases=["radians"], examples=[Example([180.0], gives=[pi])])
def deg2rad(x: Value) -> Value:
    """An angle in degrees, in radians."""
    return x * (m.pi() / 180)


@elementwise(aliases=["degrees"], examples=[Example([-pi / 2], gives=[-90.0])])
def rad2deg(x: Value) -> Value:
    """An angle in radians, in degrees."""
    return x * (180 / m.pi())


GRADIENTS = [
    *map(backward, (sin, cos, tan, atan, sinh, cosh, asinh, deg2rad, rad2deg)),
    *(backward(op, kinks=lambda x: abs(x) >= 1) for op in (asin, acos, atanh)),
    backward(atan2, kinks=lambda y, x: (x == 0) & (y == 0)),
    backward(tanh, examples=[Example([2.0, 1.0], [0.0, 10.5], gives=[2.0, 3.0330243e-09])]),
    backward(
        acosh,
        kinks=lambda x: x <= 1,
        examples=[Example([1.0, 1.0], [1.25, 1e30], gives=[4 / 3, 1e-30])],
    ),
]
