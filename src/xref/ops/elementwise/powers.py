"""Powers and roots."""

from dataclasses import replace
from math import inf, nan

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.numerics.function import Function
from xref.ops.common.scalars import scalar
from xref.ops.elementwise import _complex
from xref.ops.elementwise import _complex_plane as plane
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, elementwise, m
from xref.spec.accuracy import ROUNDED
from xref.spec.draw import Draw
from xref.spec.probes import LENGTH, filled, specials

FAMILY = "powers"
_complex_power = replace(m.power, precise=plane.power)
_cbrt = Function(np.cbrt, gmpy2.cbrt)
_hypot = Function(np.hypot, gmpy2.hypot, [lambda x, y, h: x / h, lambda x, y, h: y / h])

_POWER_OPEN_POINTS = (
    "A negative integer exponent, and 1 to the power NaN. Complex powers of 0, those that overflow "
    "or involve an infinity or a NaN, and those whose phase is beyond what the dtype can resolve."
)


def _power(x: Value, y: Value) -> Output:
    if m.is_integer():
        return Output(m.on_integers(lambda a, b: pow(a, max(b, 0), 2**64), x, y), open=y < 0)
    if not (x.is_complex or y.is_complex):
        return Output(m.power(x, y), customary=(x == 1) & m.isnan(y))
    exponent = y.nearest() * np.log(x.nearest().astype(complex))  # of the standard's exp(y log x)
    return _complex.arithmetic_result(
        _complex_power(x, y), x, y, unfixed=(x == 0) | _complex.unresolved(exponent)
    )


def _exponents(draw: Draw) -> Array:
    return draw.uniform(-3, 3) if draw.dtype in dtypes.INEXACT else draw.uniform(0, 5)


@elementwise(
    dtypes=dtypes.NUMBERS,
    domain={"x": (0.1, 4), "y": _exponents},
    more=[
        Sample(Input((LENGTH,), range=(-3, 3)), Input((LENGTH,), range=(0, 127)))
        .edge("large exponents")
        .only(dtypes.INTEGERS)
    ],
    signed_zero=True,
    aliases=["power"],
    open_points=_POWER_OPEN_POINTS,
    examples=[
        Example([2.0, -inf, -0.0, nan, -8.0], [3.0, 0.5, 0.5, 0.0, 0.5], gives=[8, inf, 0, 1, nan]),
        Example([2, 3, 2], [7, 2, -1], gives=[-128, 9, None], of="int8"),
        Example([1 + 1j, 1j, 0j], [2, 1j, 0], gives=[2j, 0.20787958, 1], of="complex64"),
    ],
)
def pow_(x: Value, y: Value) -> Output:
    """x to the power y, with the special cases of IEEE 754. Integers wrap."""
    return _power(x, y)


@elementwise(
    dtypes=dtypes.NUMBERS,
    domain=(0.1, 4),
    variants=[{"exponent": 3.0}],
    more=[
        Sample((LENGTH,), exponent=1.75).only(dtypes.INEXACT),
        # Kernels have short cuts for these exponents.
        *(
            Sample(Input((LENGTH,), values=filled(specials(dtype))), exponent=exponent)
            .edge(f"exponent {exponent}")
            .only([dtype])
            for dtype in dtypes.FLOATS
            for exponent in (0.5, -0.5, -1.0, 2.0, 0.0)
        ),
    ],
    signed_zero=True,
    aliases=["pows", "pow_tensor_scalar"],
    open_points=_POWER_OPEN_POINTS,
    examples=[Example([9.0, -inf, -0.0], exponent=0.5, gives=[3.0, inf, 0.0])],
)
def pow_scalar(x: Value, *, exponent: float) -> Output:
    """x to the power of a number, with the special cases of IEEE 754. Integers wrap."""
    return _power(x, scalar("exponent", exponent))


@_complex.analytic(
    ROUNDED,
    domain=_complex.real_range(0.01, 16),
    examples=[
        Example([6.25, -0.0, -1.0], gives=[2.5, -0.0, nan]),
        Example([3 + 4j, complex(-9, -0.0)], gives=[2 + 1j, complex(0, -3)], of="complex64"),
    ],
)
def sqrt(x: Value) -> Output:
    """The principal square root, with a branch cut along the negative real axis."""
    return _complex.function_result(m.sqrt(x), x, lambda a, b: (False, np.isnan(b)))


@_complex.analytic(
    domain=(0.01, 16),
    open_points=_complex.ARITHMETIC_OPEN_POINTS,
    examples=[Example([4.0, -0.0, inf, -1.0], gives=[0.5, -inf, 0.0, nan])],
)
def rsqrt(x: Value) -> Output:
    """1 / sqrt(x)."""
    return _complex.arithmetic_result(1 / m.sqrt(x), x)


@elementwise(signed_zero=True, examples=[Example([-27.0, -0.0, inf], gives=[-3.0, -0.0, inf])])
def cbrt(x: Value) -> Value:
    """The real cube root."""
    return _cbrt(x)


@elementwise(
    signed_zero=True,
    examples=[Example([3.0, 3e30, nan], [-4.0, 4e30, -inf], gives=[5.0, 5e30, inf])],
)
def hypot(x: Value, y: Value) -> Value:
    """sqrt(x^2 + y^2). An infinite operand makes it infinite, even if the other is NaN."""
    return _hypot(x, y)


def _power_kinks(x: Value, y: Value) -> list[Array]:
    """A whole power of a negative number has a derivative in the base, but none in the exponent."""
    of_base = ((x == 0) & (y < 1)) | ((x < 0) & (m.floor(y) != y))
    return [of_base, (x < 0) | ((x == 0) & (y <= 0))]


GRADIENTS = [
    backward(
        pow_,
        kinks=_power_kinks,
        examples=[Example([1.0], [2.0], [3.0], gives=([12.0], [5.5451774]))],
    ),
    backward(sqrt, kinks=lambda x: x <= 0),
    backward(rsqrt, kinks=lambda x: x <= 0),
    backward(hypot, kinks=lambda x, y: (x == 0) & (y == 0)),
]
