"""Bessel functions of orders 0 and 1."""

from collections.abc import Callable
from functools import partial
from itertools import count
from math import inf, nan

import gmpy2

from xref.numerics.arithmetic import current
from xref.numerics.function import Function, from_scipy
from xref.ops.common.derivatives import at_most
from xref.ops.common.precise import Real, beyond_float64, memoized, more_bits, precision, series
from xref.spec import Array, Example, Output, Value, backward, elementwise, m
from xref.spec.answer import Latitude

FAMILY = "bessel"


def _is_asymptotic(x: Real) -> bool:
    """Whether Hankel's series in 1 / x, whose least term is exp(-2 x), reaches full precision."""
    return bool(x > 0.36 * precision())


def _hankel(order: int, x: Real) -> Real:
    return series(lambda k: (4 * order - (2 * k - 1) ** 2) / (8 * k * x))


@memoized
def _scaled_i(order: int, x: Real) -> Real:
    size, quarter = abs(x), x * x / 4
    if _is_asymptotic(size):
        scaled = _hankel(order, -size) / gmpy2.sqrt(2 * gmpy2.const_pi() * size)
        return gmpy2.copy_sign(scaled, x) if order else scaled
    return gmpy2.exp(-size) * (x / 2) ** order * series(lambda k: quarter / (k * (k + order)))


def _precise_i(order: int, x: Real) -> Real:
    if gmpy2.is_infinite(x):
        return x if order else abs(x)
    return gmpy2.exp(abs(x)) * _scaled_i(order, x)


def _ascending_k0(x: Real) -> Real:
    with more_bits(3 * x):  # terms near exp(x) leave a sum near exp(-x)
        quarter, negligible = x * x / 4, gmpy2.exp2(-precision()) * gmpy2.exp(x)
        total = weight = -gmpy2.log(x / 2) - gmpy2.const_euler()
        term = one = gmpy2.mpfr(1)
        for k in count(1):
            term, weight = term * quarter / (k * k), weight + one / k
            total += term * weight
            if term < negligible:
                break
        return total


@memoized
def _scaled_k(order: int, x: Real) -> Real:
    if x <= 0:
        return gmpy2.inf() if x == 0 else gmpy2.nan()
    if _is_asymptotic(x):
        return _hankel(order, x) * gmpy2.sqrt(gmpy2.const_pi() / (2 * x))
    if order:  # the Wronskian, I0 K1 + I1 K0, is 1 / x
        return (1 / x - _scaled_i(1, x) * _scaled_k(0, x)) / _scaled_i(0, x)
    return gmpy2.exp(x) * _ascending_k0(x)


def _precise_k(order: int, x: Real) -> Real:
    return gmpy2.exp(-x) * _scaled_k(order, x)


def _with_scipy(
    name: str, precise: Callable[[Real], Real], *slope: Callable[..., Value]
) -> Function:
    return Function(from_scipy(name), precise, slope)


def _over_x(y: Value, x: Value) -> Value:
    """y / x for a function of order 1 that starts as x / 2."""
    return m.where(x == 0, 0.5, y / x)


def _slope_of_scaled(unscaled: Value, x: Value, y: Value) -> Value:
    return m.cancelling(unscaled - m.where(x == 0, 0, m.where(x < 0, -y, y)), y)


# The gradient of exp(|x|) i0e(x) has two terms as large as i0 itself.
_i0: Function = _with_scipy("i0", partial(_precise_i, 0), lambda x, y: m.through(_i1(x), y))
_i1: Function = _with_scipy(
    "i1", partial(_precise_i, 1), lambda x, y: m.where(m.isinf(y), inf, _i0(x) - _over_x(y, x))
)
_i0e: Function = _with_scipy(
    "i0e", partial(_scaled_i, 0), lambda x, y: _slope_of_scaled(_i1e(x), x, y)
)
_i1e: Function = _with_scipy(
    "i1e", partial(_scaled_i, 1), lambda x, y: _slope_of_scaled(_i0e(x) - _over_x(y, x), x, y)
)
_k0: Function = _with_scipy("k0", partial(_precise_k, 0), lambda x, y: -_k1(x))
_k1: Function = _with_scipy("k1", partial(_precise_k, 1), lambda x, y: -_k0(x) - y / x)
_k0e = _with_scipy("k0e", partial(_scaled_k, 0))
_k1e = _with_scipy("k1e", partial(_scaled_k, 1))


def _envelope(x: Value) -> Value:
    """The height of the waves, against which the error beside a root is measured."""
    return m.where(abs(x) > 0.5, 1 / m.sqrt(1 + abs(x)), 0)


def _wave(name: str, slope: Callable[[Value, Value], Value]) -> Callable[[Value], Value]:
    function = Function(from_scipy(name), memoized(getattr(gmpy2, name)), [slope], _envelope)

    def wave(x: Value) -> Value:
        # The textbook form, which is SciPy's too, rounds the phase x - pi / 4.
        beyond_float64(abs(x) > 4096)
        plain = x.constant()
        phase = at_most(plain, 1 / current().format.roundoff)
        return m.through(function(x), _envelope(plain) * phase / 32)

    return wave


_j0: Callable[[Value], Value] = _wave("j0", lambda x, y: -_j1(x))
_j1: Callable[[Value], Value] = _wave("j1", lambda x, y: _j0(x) - _over_x(y, x))
_y0: Callable[[Value], Value] = _wave("y0", lambda x, y: -_y1(x))
_y1: Callable[[Value], Value] = _wave("y1", lambda x, y: _y0(x) - y / x)

_anywhere = partial(elementwise, domain=(-12, 12), nonfinite=Latitude.LIMIT)
_right_of_zero = partial(_anywhere, domain=(0.05, 12), open_points="An x of 0 or less.")


def _not_positive(x: Value) -> Array:
    return x <= 0


@_anywhere(
    aliases=["bessel_i0", "modified_bessel_i0"],
    examples=[Example([0.0, -1.0, inf], gives=[1.0, 1.2660659, inf])],
)
def i0(x: Value) -> Value:
    """The modified Bessel function of the first kind and order 0."""
    return _i0(x)


@_anywhere(
    aliases=["bessel_i1", "modified_bessel_i1"],
    examples=[Example([0.0, -1.0, -inf], gives=[0.0, -0.5651591, -inf])],
)
def i1(x: Value) -> Value:
    """The modified Bessel function of the first kind and order 1."""
    return _i1(x)


@_anywhere(aliases=["bessel_i0e"], examples=[Example([-1.0, inf], gives=[0.46575961, 0.0])])
def i0e(x: Value) -> Value:
    """exp(-|x|) i0(x)."""
    return _i0e(x)


@_anywhere(aliases=["bessel_i1e"], examples=[Example([-1.0, inf], gives=[-0.20791042, 0.0])])
def i1e(x: Value) -> Value:
    """exp(-|x|) i1(x)."""
    return _i1e(x)


@_anywhere(aliases=["j0"], examples=[Example([0.0, 1.0, inf], gives=[1.0, 0.76519769, 0.0])])
def bessel_j0(x: Value) -> Value:
    """The Bessel function of the first kind and order 0."""
    return _j0(x)


@_anywhere(aliases=["j1"], examples=[Example([0.0, -1.0, inf], gives=[0.0, -0.44005059, 0.0])])
def bessel_j1(x: Value) -> Value:
    """The Bessel function of the first kind and order 1."""
    return _j1(x)


@_right_of_zero(
    aliases=["y0"], examples=[Example([1.0, 0.0, -1.0], gives=[0.088256964, -inf, nan])]
)
def bessel_y0(x: Value) -> Output:
    """The Bessel function of the second kind and order 0."""
    return Output(_y0(x), limit=_not_positive(x))


@_right_of_zero(
    aliases=["y1"], examples=[Example([1.0, 0.0, -1.0], gives=[-0.78121282, -inf, nan])]
)
def bessel_y1(x: Value) -> Output:
    """The Bessel function of the second kind and order 1."""
    return Output(_y1(x), limit=_not_positive(x))


@_right_of_zero(
    aliases=["bessel_k0", "k0"], examples=[Example([1.0, 0.0, inf], gives=[0.42102444, inf, 0.0])]
)
def modified_bessel_k0(x: Value) -> Output:
    """The modified Bessel function of the second kind and order 0."""
    return Output(_k0(x), limit=_not_positive(x))


@_right_of_zero(
    aliases=["bessel_k1", "k1"], examples=[Example([1.0, 0.0, inf], gives=[0.60190723, inf, 0.0])]
)
def modified_bessel_k1(x: Value) -> Output:
    """The modified Bessel function of the second kind and order 1."""
    return Output(_k1(x), limit=_not_positive(x))


@_right_of_zero(aliases=["bessel_k0e", "k0e"], examples=[Example([1.0], gives=[1.1444631])])
def scaled_modified_bessel_k0(x: Value) -> Output:
    """exp(x) modified_bessel_k0(x)."""
    return Output(_k0e(x), limit=_not_positive(x))


@_right_of_zero(aliases=["bessel_k1e", "k1e"], examples=[Example([1.0], gives=[1.6361535])])
def scaled_modified_bessel_k1(x: Value) -> Output:
    """exp(x) modified_bessel_k1(x)."""
    return Output(_k1e(x), limit=_not_positive(x))


@_anywhere(examples=[Example([0.0, 1.0, inf], gives=[1.0, 0.84147098, 0.0])])
def spherical_bessel_j0(x: Value) -> Value:
    """sin(x) / x, and 1 at 0."""
    return m.where(x == 0, 1, m.where(m.isinf(x), 0, m.sin(x) / x))


GRADIENTS = [
    *(backward(op) for op in (i0, i1, i1e, bessel_j0, bessel_j1)),
    backward(i0e, kinks=lambda x: x == 0),
    *(
        backward(op, kinks=_not_positive)
        for op in (bessel_y0, bessel_y1, modified_bessel_k0, modified_bessel_k1)
    ),
]
