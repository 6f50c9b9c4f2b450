"""The error function, the normal distribution function, and their inverses."""

from collections.abc import Callable
from functools import partial
from math import inf, nan

import gmpy2

from xref.ops.common.derivatives import through_exp
from xref.ops.common.precise import Real, memoized, more_bits, precision, series
from xref.spec import Example, Function, Latitude, Value, backward, elementwise, from_scipy, m

FAMILY = "error_functions"
_with_limits = partial(elementwise, nonfinite=Latitude.LIMIT)


def _root_pi() -> Real:
    return gmpy2.sqrt(gmpy2.const_pi())


def _is_asymptotic(x: Real) -> bool:
    """Whether a series in 1 / x^2, whose least term is exp(-x^2), reaches full precision."""
    return bool(x * x > 0.75 * precision())


@memoized
def precise_erfc(x: Real) -> Real:
    if x > 0 and _is_asymptotic(x):
        return gmpy2.exp(-x * x) * _precise_erfcx(x)
    # MPFR's own erfc finds out by trial how many bits cancel, which takes several times as long.
    with more_bits(1.5 * x * x if x > 0 else 0):
        return 1 - gmpy2.erf(x)


@memoized
def _precise_erfcx(x: Real) -> Real:
    if x > 0 and _is_asymptotic(x):
        step = -1 / (2 * x * x)
        return series(lambda k: (2 * k - 1) * step) / (x * _root_pi())
    return gmpy2.exp(x * x) * precise_erfc(x)


@memoized
def _precise_dawsn(x: Real) -> Real:
    square = x * x
    if _is_asymptotic(x):
        return series(lambda k: (2 * k - 1) / (2 * square)) / (2 * x)
    return x * gmpy2.exp(-square) * series(lambda k: square * (2 * k - 1) / (k * (2 * k + 1)))


def _refined(guess: float, excess: Callable[[Real], Real]) -> Real:
    """Halley's method for a function whose slope is that of erf. Each step triples the bits."""
    x, bits = gmpy2.mpfr(guess), 36
    while bits < precision():
        step = excess(x) * _root_pi() / 2 * gmpy2.exp(x * x)
        x -= step / (1 + x * step)
        bits = 3 * bits - 10
    return x


@memoized
def _precise_erfinv(y: Real) -> Real:
    if abs(y) > 0.5:
        return gmpy2.copy_sign(_precise_erfcinv(1 - abs(y)), y)
    return y if y == 0 else _refined(from_scipy("erfinv")(float(y)), lambda x: gmpy2.erf(x) - y)


@memoized
def _precise_erfcinv(y: Real) -> Real:
    if y > 1.5:
        return -_precise_erfcinv(2 - y)
    if y >= 0.5:
        return _precise_erfinv(1 - y)
    if y <= 0:
        return gmpy2.inf() if y == 0 else gmpy2.nan()
    guess = -from_scipy("ndtri_exp")(float(gmpy2.log(y / 2))) * 0.5**0.5
    return _refined(guess, lambda x: y - precise_erfc(x))


def _slope_of_erf(x: Value) -> Value:
    return 2 / m.sqrt(m.pi()) * m.exp(-x * x)


_erf = Function(from_scipy("erf"), memoized(gmpy2.erf), [lambda x, y: _slope_of_erf(x)])
_erfc = Function(from_scipy("erfc"), precise_erfc, [lambda x, y: -_slope_of_erf(x)])
_erfcx = Function(
    from_scipy("erfcx"),
    _precise_erfcx,
    [lambda x, y: m.cancelling(2 * x * y - 2 / m.sqrt(m.pi()), y)],
)
_erfinv = Function(from_scipy("erfinv"), _precise_erfinv, [lambda x, y: 1 / _slope_of_erf(y)])
_erfcinv = Function(from_scipy("erfcinv"), _precise_erfcinv, [lambda x, y: -1 / _slope_of_erf(y)])
_dawsn = Function(from_scipy("dawsn"), _precise_dawsn, [lambda x, y: 1 - 2 * x * y])


def normal_distribution(x: Value) -> Value:
    return _erfc(-x / m.sqrt(2)) / 2


def normal_density(x: Value) -> Value:
    return m.exp(-x * x / 2) / m.sqrt(2 * m.pi())


@elementwise(
    signed_zero=True,
    examples=[Example([1.0, -0.0, -inf], gives=[0.84270079, -0.0, -1.0])],
)
def erf(x: Value) -> Value:
    """The error function: 2 / sqrt(pi) times the integral of exp(-t^2) from 0 to x."""
    return _erf(x)


@elementwise(examples=[Example([1.0, 5.0, -inf], gives=[0.15729921, 1.5374598e-12, 2.0])])
def erfc(x: Value) -> Value:
    """1 - erf(x)."""
    return _erfc(x)


@_with_limits(
    examples=[Example([0.0, 1.0, 1e10, inf], gives=[1.0, 0.42758358, 5.6418958e-11, 0.0])],
)
def erfcx(x: Value) -> Value:
    """exp(x^2) erfc(x)."""
    return _erfcx(x)


@elementwise(
    domain=(-0.99, 0.99),
    aliases=["erf_inv"],
    examples=[Example([0.5, -1.0, 2.0], gives=[0.47693628, -inf, nan])],
)
def erfinv(x: Value) -> Value:
    """The inverse of erf: infinite at 1 and -1, and NaN beyond them."""
    return _erfinv(x)


@elementwise(
    domain=(0.01, 1.98),
    examples=[Example([0.5, 0.0, 2.0, -1.0], gives=[0.47693628, inf, -inf, nan])],
)
def erfcinv(x: Value) -> Value:
    """The inverse of erfc: infinite at 0 and 2, and NaN beyond them."""
    return _erfcinv(x)


@elementwise(examples=[Example([0.0, 1.0, -10.0], gives=[0.5, 0.84134475, 7.6198530e-24])])
def ndtr(x: Value) -> Value:
    """The standard normal distribution function, (1 + erf(x / sqrt(2))) / 2."""
    return m.through(normal_distribution(x), 0.5)


@_with_limits(
    examples=[Example([0.0, -10.0, 10.0], gives=[-0.69314718, -53.231285, -7.6198530e-24])],
)
def log_ndtr(x: Value) -> Value:
    """The logarithm of ndtr(x)."""
    left, right = m.where(x < 0, x, 0), m.where(x < 0, 0, x)
    below = m.log(_erfcx(-left / m.sqrt(2)) / 2) - left * left / 2
    return m.where(x < 0, below, m.through(m.log1p(-normal_distribution(-right)), 1))


@elementwise(
    domain=(0.01, 0.99),
    examples=[Example([0.5, 0.975, 0.0, 2.0], of="float64", gives=[0.0, 1.9599640, -inf, nan])],
)
def ndtri(x: Value) -> Value:
    """The inverse of ndtr: infinite at 0 and 1."""
    doubled = m.unrounded(2 * x)  # the slope at the ends would magnify a rounding
    return 0 - m.sqrt(2) * _erfcinv(doubled)


@_with_limits(examples=[Example([1.0, -1e10, inf], gives=[0.53807951, -5e-11, 0.0])])
def dawsn(x: Value) -> Value:
    """Dawson's integral: exp(-x^2) times the integral of exp(t^2) from 0 to x."""
    return _dawsn(x)


def _slope_of_log_ndtr(x: Value) -> Value:
    # Kernels take exp(-x^2 / 2 - log_ndtr(x)).
    return through_exp(m.sqrt(2 / m.pi()) / _erfcx(-x / m.sqrt(2)), x * x)


GRADIENTS = [
    backward(erf),
    backward(erfc),
    backward(erfcx),
    backward(erfinv, kinks=lambda x: abs(x) >= 1),
    backward(ndtr, derivative=normal_density),
    backward(log_ndtr, derivative=_slope_of_log_ndtr),
    backward(
        ndtri,
        derivative=lambda x: 1 / normal_density(ndtri.formula(x)),
        kinks=lambda x: (x <= 0) | (x >= 1),
    ),
]
