"""The elementary functions of one complex number, in MPFR.

MPC rounds both parts correctly, which takes seconds when they are huge or of very unequal size. So
it gives only the special values of C's Annex G here. The rest are forms in which nothing cancels,
Kahan's for the inverse functions, and in which a zero's sign picks the side of a branch cut.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import gmpy2
from gmpy2 import mpc

OnPlane: TypeAlias = Callable[[Any], Any]


def _where_finite(special: OnPlane) -> Callable[[Callable[[Any, Any], Any]], OnPlane]:
    def combine(of_parts: Callable[[Any, Any], Any]) -> OnPlane:
        return lambda z: of_parts(z.real, z.imag) if gmpy2.is_finite(z) else special(z)

    return combine


def _times(growing: Any, bounded: Any) -> Any:
    """A product whose first factor is finite, though perhaps beyond even MPFR's range."""
    return growing * bounded if bounded or gmpy2.is_finite(growing) else bounded


def _swapped(z: Any) -> Any:
    return mpc(z.imag, z.real)


def _turned(odd: OnPlane) -> OnPlane:
    """-i f(iz), for an odd f that commutes with conjugation."""
    return lambda z: _swapped(odd(_swapped(z)))


@_where_finite(gmpy2.exp)
def exp(x: Any, y: Any) -> Any:
    return mpc(gmpy2.exp(x) * gmpy2.cos(y), _times(gmpy2.exp(x), gmpy2.sin(y)))


@_where_finite(lambda z: gmpy2.exp(z) - 1)
def expm1(x: Any, y: Any) -> Any:
    real = gmpy2.expm1(x) * gmpy2.cos(y) - 2 * gmpy2.sin(y / 2) ** 2
    return mpc(real, _times(gmpy2.exp(x), gmpy2.sin(y)))


@_where_finite(gmpy2.log)
def log(x: Any, y: Any) -> Any:
    small, large = sorted((abs(x), abs(y)))
    if 0.5 < large < 2:
        return mpc(gmpy2.log1p((large - 1) * (large + 1) + small * small) / 2, gmpy2.atan2(y, x))
    return mpc(gmpy2.log(x * x + y * y) / 2, gmpy2.atan2(y, x))


@_where_finite(gmpy2.log)
def log1p(x: Any, y: Any) -> Any:
    if abs(x) < 0.5:
        return mpc(gmpy2.log1p(x * (2 + x) + y * y) / 2, gmpy2.atan2(y, 1 + x))
    return log(mpc(1 + x, y))


@_where_finite(gmpy2.sinh)
def sinh(x: Any, y: Any) -> Any:
    return mpc(gmpy2.sinh(x) * gmpy2.cos(y), _times(gmpy2.cosh(x), gmpy2.sin(y)))


@_where_finite(gmpy2.cosh)
def cosh(x: Any, y: Any) -> Any:
    return mpc(gmpy2.cosh(x) * gmpy2.cos(y), _times(gmpy2.sinh(x), gmpy2.sin(y)))


def _tanh_special(z: Any) -> Any:
    return mpc(z.real, gmpy2.nan()) if z.real == 0 else gmpy2.tanh(z)


@_where_finite(_tanh_special)
def tanh(x: Any, y: Any) -> Any:
    if abs(x) > 10_000:
        return mpc(gmpy2.sign(x), 0 * gmpy2.sin(2 * y))
    tangent, sine = gmpy2.tan(y), gmpy2.sinh(x)
    stretched = (1 + tangent * tangent) * sine
    denominator = 1 + stretched * sine
    return mpc(stretched * gmpy2.cosh(x) / denominator, tangent / denominator)


def _roots_beside_one(x: Any, y: Any) -> tuple[Any, Any]:
    return gmpy2.sqrt(mpc(1 - x, -y)), gmpy2.sqrt(mpc(1 + x, y))


@_where_finite(gmpy2.asin)
def asin(x: Any, y: Any) -> Any:
    below, above = _roots_beside_one(x, y)
    real = gmpy2.atan2(x, below.real * above.real - below.imag * above.imag)
    return mpc(real, gmpy2.asinh(below.real * above.imag - below.imag * above.real))


@_where_finite(gmpy2.acos)
def acos(x: Any, y: Any) -> Any:
    below, above = _roots_beside_one(x, y)
    imag = gmpy2.asinh(above.real * below.imag - above.imag * below.real)
    return mpc(2 * gmpy2.atan2(below.real, above.real), imag)


def acosh(z: Any) -> Any:
    angle = acos(z)
    return mpc(abs(angle.imag), gmpy2.copy_sign(angle.real, z.imag))


@_where_finite(gmpy2.atanh)
def atanh(x: Any, y: Any) -> Any:
    real = gmpy2.log1p(4 * abs(x) / ((1 - abs(x)) ** 2 + y * y)) / 4
    return mpc(gmpy2.copy_sign(real, x), gmpy2.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)


def cos(z: Any) -> Any:
    return cosh(mpc(-z.imag, z.real))


sin, tan, asinh, atan = _turned(sinh), _turned(tanh), _turned(asin), _turned(atanh)


def power(base: Any, exponent: Any) -> Any:
    if base == 0 or not (gmpy2.is_finite(base) and gmpy2.is_finite(exponent)):
        return base**exponent
    # MPC finds the exact results, such as (1 + i)^2, that a logarithm would blur.
    if exponent.imag == 0 and abs(exponent.real) <= 64 and gmpy2.is_integer(2 * exponent.real):
        whole = gmpy2.is_integer(exponent.real)
        root, count = (base, exponent.real) if whole else (gmpy2.sqrt(base), 2 * exponent.real)
        return root ** int(count)
    phase_bits = max(gmpy2.get_exp(abs(exponent)), 0) + 16
    with gmpy2.context(precision=gmpy2.get_context().precision + phase_bits):
        return exp(exponent * log(base))
