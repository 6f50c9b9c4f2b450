"""The beta function, and the regularized incomplete gamma and beta functions."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import inf, nan

import gmpy2

from xref.errors import XrefError
from xref.numerics.function import Function, from_scipy
from xref.ops.common.derivatives import at_most, through_exp
from xref.ops.common.precise import Real, beyond_float64, memoized, more_bits, precision, series
from xref.ops.special.error_functions import precise_erfc
from xref.ops.special.gamma import log_gamma, sign_of_gamma
from xref.spec import Array, Example, Output, Value, backward, elementwise, m
from xref.spec.answer import Latitude

FAMILY = "incomplete"
_MOST_STEPS = 200_000
# Outside this range of parameters SciPy's series are cut short, or its logarithms cancel.
_LEAST_IN_FLOAT64, _MOST_IN_FLOAT64 = 1e-3, 1e3


def _continued_fraction(first: Real, step: Callable[[int], tuple[Real, Real]], bits: float) -> Real:
    """first + a(1) / (b(1) + a(2) / (b(2) + ...)) to so many bits, by Lentz's method."""
    negligible = gmpy2.exp2(-bits)
    total, above, below, before = first, first, gmpy2.mpfr(0), gmpy2.inf()
    for k in range(1, _MOST_STEPS):
        a, b = step(k)
        above, below = b + a / above, 1 / (b + a * below)
        ratio = above * below
        total *= ratio
        change = abs(ratio - 1)
        if not change + before > negligible:  # odd and even steps may differ widely in size
            return total
        before = change
    raise XrefError("parameters this large are beyond the exact answer")


def _bits_below_one(x: Real) -> int:
    return max(-int(gmpy2.get_exp(x)), 0)


@memoized
def _lgamma(x: Real) -> Real:
    """Good in absolute terms only. MPFR's own is slow beside 0 and beside its roots."""
    if 0 < x < 3:
        return gmpy2.lgamma(x + 3)[0] - gmpy2.log(x * (x + 1) * (x + 2))
    return gmpy2.lgamma(x)[0]


@lru_cache(maxsize=8)
def _temme_coefficients(bits: int) -> list[Real]:
    """The power series of eta / mu, where eta^2 / 2 = mu - log(1 + mu)."""
    mu, inverse = [gmpy2.mpfr(0), gmpy2.mpfr(1)], [gmpy2.mpfr(1)]
    for n in range(2, bits // 2):
        mu.append(
            mu[n - 1] / (n + 1) - sum(mu[i] * mu[n + 1 - i] for i in range(2, n)) / gmpy2.mpfr(2)
        )
        inverse.append(-sum(mu[i + 1] * inverse[n - 1 - i] for i in range(1, n)))
    return inverse


def _near_the_mean(a: Real, x: Real, side: int) -> Real:
    """Temme's uniform expansion, for a large a and an x within half of a from it."""
    mu = (x - a) / a
    eta = gmpy2.copy_sign(gmpy2.sqrt(2 * (mu - gmpy2.log1p(mu))), mu)
    total = this = following = gmpy2.mpfr(0)
    for n, coefficient in reversed(list(enumerate(_temme_coefficients(precision())[1:]))):
        this, following = coefficient + (n + 2) * following / a, this
        total = total * eta + this
    weight = gmpy2.exp(-a * eta * eta / 2) / gmpy2.sqrt(2 * gmpy2.const_pi() * a)
    rest = weight * total * a / (a + following)
    return precise_erfc(side * eta * gmpy2.sqrt(a / 2)) / 2 + side * rest


def _precise_igamma(upper: bool, a: Real, x: Real) -> Real:
    if a < 0 or x < 0 or (a == x and (a == 0 or a == inf)):
        return gmpy2.nan()
    if a in (0, inf) or x in (0, inf):
        return gmpy2.mpfr((x < a) == upper)
    bits = precision()
    if _bits_below_one(a) > bits + 16:
        return -a * gmpy2.eint(-x) if upper else gmpy2.mpfr(1)

    def weight() -> Real:
        return gmpy2.exp(a * gmpy2.log(x) - x - _lgamma(a))

    with more_bits(64):
        if a > 2 * bits and abs(x - a) < a / 2:
            return _near_the_mean(a, x, 1 if upper else -1)
        if x > a + 24:
            tail = weight() / _continued_fraction(
                x + 1 - a, lambda k: (k * (a - k), x + 2 * k + 1 - a), bits
            )
            return tail if upper else 1 - tail
    with more_bits(40 + _bits_below_one(a) if upper else 0):
        head = weight() / a * series(lambda k: x / (a + k))
        return 1 - head if upper else head


def _exponent_of_igamma(a: Value, x: Value) -> Value:
    """The size of the terms of a log(x) - x - lgamma(a)."""
    return 8 + abs(a * m.log(x)) + x + a * m.log(2 + a) + abs(m.log(a))


def _gamma_density(a: Value, x: Value) -> Value:
    return m.exp((a - 1) * m.log(x) - x - log_gamma(a))


_lower = Function(
    from_scipy("gammainc"),
    memoized(partial(_precise_igamma, False)),
    [lambda a, x, y: nan, lambda a, x, y: _gamma_density(a, x)],
)
_upper = Function(
    from_scipy("gammaincc"),
    memoized(partial(_precise_igamma, True)),
    [lambda a, x, y: nan, lambda a, x, y: -_gamma_density(a, x)],
)


def _redo_extreme_parameters(*parameters: Value) -> None:
    for parameter in parameters:
        beyond_float64((parameter < _LEAST_IN_FLOAT64) | (parameter > _MOST_IN_FLOAT64))


def _incomplete_gamma(share: Value, a: Value, x: Value) -> Output:
    _redo_extreme_parameters(a)
    result = through_exp(share, _exponent_of_igamma(a, x))
    return Output(result, customary=(a == 0) | m.isinf(a))


_of_gamma = partial(
    elementwise,
    domain={"a": (0.25, 8), "x": (0.01, 12)},
    nonfinite=Latitude.LIMIT,
    open_points="An a that is 0 or infinite.",
)


@_of_gamma(
    aliases=["gammainc"],
    examples=[Example([1.0, 0.5, -2.5], [1.0, 1.0, 0.0], gives=[0.63212056, 0.84270079, nan])],
)
def igamma(a: Value, x: Value) -> Output:
    """The integral of t^(a - 1) exp(-t) from 0 to x, over gamma(a). NaN if a or x is negative."""
    return _incomplete_gamma(_lower(a, x), a, x)


@_of_gamma(
    aliases=["gammaincc"],
    examples=[Example([1.0, 0.5, inf], [50.0, 1.0, 2.0], gives=[1.9287498e-22, 0.15729921, 1.0])],
)
def igammac(a: Value, x: Value) -> Output:
    """1 - igamma(a, x)."""
    # Where its continued fraction is slow, the textbook form subtracts from 1.
    terms = m.where(x < a + 2, 1 + at_most(m.log(a), 1024) / 8, 0)
    return _incomplete_gamma(m.through(_upper(a, x), terms), a, x)


@memoized
def _precise_betaln(a: Real, b: Real) -> Real:
    small, large = sorted((a, b), key=abs)
    if large == inf and small > 0:
        return -large
    if small > 0 and 1 in (a, b):
        return -gmpy2.log(a * b)
    with more_bits(_bits_below_one(1 / large) // 64 * 64 + 48):
        ratio = _lgamma(large) - _lgamma(large + small)
    return ratio + _lgamma(small)


def _terms_of_betaln(a: Value, b: Value) -> Value:
    total = abs(a) + abs(b)
    return at_most(2 + total * m.log(2 + total), 1024)


_betaln = Function(from_scipy("betaln"), _precise_betaln, terms=_terms_of_betaln)


def _log_beta(a: Value, b: Value) -> Value:
    _redo_extreme_parameters(a, b)
    return _betaln(a, b)


def _not_positive(a: Value, b: Value) -> Array:
    return (a <= 0) | (b <= 0)


_NOT_POSITIVE = "An a or b that is not positive and finite."
_of_beta = partial(
    elementwise, domain=(0.125, 8), nonfinite=Latitude.CUSTOMARY, open_points=_NOT_POSITIVE
)


@_of_beta(
    examples=[Example([2.0, 0.5, 1e30], [3.0, 0.5, 1.0], gives=[-2.4849066, 1.1447299, -69.07755])],
)
def betaln(a: Value, b: Value) -> Output:
    """lgamma(a) + lgamma(b) - lgamma(a + b)."""
    return Output(_log_beta(a, b), customary=_not_positive(a, b))


@_of_beta(examples=[Example([2.0, 0.5, -0.5], [3.0, 0.5, 1.0], gives=[1 / 12, 3.1415927, -2.0])])
def beta(a: Value, b: Value) -> Output:
    """gamma(a) gamma(b) / gamma(a + b)."""
    sign = sign_of_gamma(a) * sign_of_gamma(b) * sign_of_gamma(m.unrounded(a + b))
    return Output(sign * m.exp(_log_beta(a, b)), customary=_not_positive(a, b))


def _head_of_beta(a: Real, b: Real, x: Real, bits: float) -> Real:
    """The share up to an x that lies before the mean."""

    def step(k: int) -> tuple[Real, int]:
        j = k // 2
        top = -(a + j) * (a + b + j) if k % 2 else j * (b - j)
        return top * x / ((a + (k - 1)) * (a + k)), 1

    weight = gmpy2.exp(a * gmpy2.log(x) + b * gmpy2.log1p(-x) - _precise_betaln(a, b))
    return weight and weight / a / _continued_fraction(gmpy2.mpfr(1), step, bits)


@memoized
def _precise_betainc(a: Real, b: Real, x: Real) -> Real:
    if not (0 < a < inf and 0 < b < inf and 0 <= x <= 1):
        return gmpy2.nan()
    if x in (0, 1) or (a == b and x == 0.5):
        return x
    bits, spread = precision(), _bits_below_one(1 / max(a, b))
    with more_bits(spread):
        if x < (a + 1) / (a + b + 2):
            return _head_of_beta(a, b, x, bits)
    cancelled = _bits_below_one(b)
    with more_bits(spread + cancelled):
        return 1 - _head_of_beta(b, a, 1 - x, bits + cancelled)


_betainc = Function(from_scipy("betainc"), _precise_betainc)


@_of_beta(
    domain={"a": (0.25, 8), "b": (0.25, 8), "x": (0.01, 0.99)},
    open_points=f"{_NOT_POSITIVE} An x outside [0, 1].",
    examples=[Example([2.0, 0.5], [3.0, 0.5], [0.5, 0.25], gives=[0.6875, 1 / 3])],
)
def betainc(a: Value, b: Value, x: Value) -> Output:
    """The integral of t^(a - 1) (1 - t)^(b - 1) from 0 to x, over beta(a, b)."""
    _redo_extreme_parameters(a, b)
    logarithms = abs(a * m.log(x)) + abs(b * m.log1p(-x)) + abs(m.log(a)) + abs(m.log(b))
    share = through_exp(_betainc(a, b, x), logarithms + 8 * _terms_of_betaln(a, b))
    # Past the mean, the textbook form subtracts from 1.
    share = m.through(share, m.where(x * (a + b + 2) > a + 1, _terms_of_betaln(a, b), 0))
    return Output(share, customary=_not_positive(a, b) | (x < 0) | (x > 1))


GRADIENTS = [
    backward(igamma, constant=["a"], kinks=_not_positive),
    backward(igammac, constant=["a"], kinks=_not_positive),
]
