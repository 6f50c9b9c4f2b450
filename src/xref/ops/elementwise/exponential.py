"""Exponentials and logarithms."""

from functools import partial
from math import inf, nan

import gmpy2
import numpy as np

from xref.ops.elementwise import _complex
from xref.ops.elementwise import _complex_plane as plane
from xref.spec import Array, Example, Function, Output, Value, backward, elementwise, m

FAMILY = "exponential"
_exp, _expm1 = _complex.extended(m.exp, plane.exp), _complex.extended(m.expm1, plane.expm1)
_log, _log1p = _complex.extended(m.log, plane.log), _complex.extended(m.log1p, plane.log1p)
_exp2 = _complex.extended(
    Function(np.exp2, gmpy2.exp2, [lambda x, y: y * m.log(2)]),
    lambda z: plane.power(gmpy2.mpc(2), z),
)
_exp10 = Function(lambda x: np.float_power(10, x), gmpy2.exp10, [lambda x, y: y * m.log(10)])


def _exp_unsigned(a: Array, b: Array) -> _complex.PartMasks:
    return ~np.isfinite(b), ~np.isfinite(b)


@_complex.analytic(
    examples=[
        Example([0.0, 1.0, -inf, 89.0], gives=[1.0, 2.7182818, 0.0, inf]),
        Example([1j, complex(inf, 0)], gives=[0.5403023 + 0.84147098j, inf], of="complex64"),
    ],
)
def exp(x: Value) -> Output:
    """e to the power x."""
    return _complex.function_result(_exp(x), x, _exp_unsigned)


def _expm1_unsigned(a: Array, b: Array) -> _complex.PartMasks:
    return ((a == inf) & ~np.isfinite(b)) | ((a == 0) & (b == 0)), ~np.isfinite(b) | (a == -inf)


@_complex.analytic(
    examples=[
        Example([-0.0, 1e-10, 1.0, -inf], gives=[-0.0, 1e-10, 1.7182818, -1.0]),
        Example([1e-10j], gives=[-5e-21 + 1e-10j], of="complex64"),
    ],
)
def expm1(x: Value) -> Output:
    """exp(x) - 1, accurate near 0."""
    return _complex.function_result(_expm1(x), x, _expm1_unsigned)


@_complex.analytic(
    open_points=f"{_complex.ARITHMETIC_OPEN_POINTS} A phase beyond what the dtype can resolve.",
    examples=[Example([3.0, 0.5, -inf, 128.0], gives=[8.0, 1.4142136, 0.0, inf])],
)
def exp2(x: Value) -> Output:
    """2 to the power x."""
    return _complex.arithmetic_result(
        _exp2(x), x, unfixed=_complex.unresolved(x.imag.nearest() * np.log(2))
    )


@elementwise(signed_zero=True, examples=[Example([2.0, -1.0, -inf], gives=[100.0, 0.1, 0.0])])
def exp10(x: Value) -> Value:
    """10 to the power x."""
    return _exp10(x)


_logarithm = partial(_complex.analytic, domain=_complex.real_range(0.01, 8))


@_logarithm(
    aliases=["ln"],
    examples=[
        Example([1.0, 2.0, -0.0, -1.0], gives=[0.0, 0.6931472, -inf, nan]),
        Example([complex(-2, -0.0)], gives=[0.6931472 - 3.1415927j], of="complex64"),
    ],
)
def log(x: Value) -> Output:
    """The natural logarithm, with a branch cut along the negative real axis."""
    return _complex.function_result(_log(x), x)


@_complex.analytic(
    domain=_complex.real_range(-0.9, 8),
    examples=[
        Example([-0.0, 1e-10, 1.0, -1.0, -2.0], gives=[-0.0, 1e-10, 0.6931472, -inf, nan]),
        Example([1e-10j], gives=[5e-21 + 1e-10j], of="complex64"),
    ],
)
def log1p(x: Value) -> Output:
    """log(1 + x), accurate near 0, with a branch cut along the real axis below -1."""
    return _complex.function_result(_log1p(x), x, lambda a, b: ((a == 0) & (b == 0),) * 2)


def _log_to_base(base: int, x: Value) -> Output:
    """The standard's change of base is a complex division, which may spoil an infinite part."""
    result = _complex.by_parts(lambda part: part / m.log(base), _log(x))
    return _complex.arithmetic_result(result, x)


@_logarithm(
    open_points=_complex.ARITHMETIC_OPEN_POINTS,
    examples=[Example([8.0, 1.0, 0.0, -1.0], gives=[3.0, 0.0, -inf, nan])],
)
def log2(x: Value) -> Output:
    """log(x) / log(2)."""
    return _log_to_base(2, x)


@_logarithm(
    open_points=_complex.ARITHMETIC_OPEN_POINTS,
    examples=[Example([1000.0, 1.0, 0.0, -1.0], gives=[3.0, 0.0, -inf, nan])],
)
def log10(x: Value) -> Output:
    """log(x) / log(10)."""
    return _log_to_base(10, x)


def _larger_and_gap(x: Value, y: Value) -> tuple[Value, Value]:
    """The larger operand, and the other's distance below it as a number that is at most 0."""
    first = x >= y
    larger, smaller = m.where(first, x, y), m.where(first, y, x)
    return larger, m.where(m.isinf(x) & (x == y), 0, smaller - larger)


@elementwise(
    examples=[
        Example(
            [0.0, 1000.0, -inf, inf],
            [0.0, 1000.0, -inf, nan],
            gives=[0.6931472, 1000.6931, -inf, nan],
        )
    ],
)
def logaddexp(x: Value, y: Value) -> Value:
    """log(exp(x) + exp(y))."""
    larger, gap = _larger_and_gap(x, y)
    return larger + m.log1p(m.exp(gap))


@elementwise(examples=[Example([3.0, 0.0, inf], [3.0, 1.0, inf], gives=[4.0, 1.5849625, inf])])
def logaddexp2(x: Value, y: Value) -> Value:
    """log2(2^x + 2^y)."""
    larger, gap = _larger_and_gap(x, y)
    return larger + m.log1p(_exp2(gap)) / m.log(2)


GRADIENTS = [
    *map(backward, (exp, exp10, logaddexp, logaddexp2)),
    backward(exp2, examples=[Example([1.0, 1.0], [0.0, 128.0], gives=[0.6931472, 2.3586576e38])]),
    backward(
        expm1,
        # The usual derivative is the output plus 1, which cancels.
        derivative=lambda x: m.through(m.exp(x), m.where(x < 0, 1, 0)),
        examples=[Example([1.0], [-20.0], gives=[2.0611536e-09])],
    ),
    *(backward(op, kinks=lambda x: x <= 0) for op in (log, log2, log10)),
    backward(log1p, kinks=lambda x: x <= -1),
]
