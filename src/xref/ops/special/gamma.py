"""The gamma function, its logarithmic derivatives, and the zeta function behind them."""

from functools import lru_cache, partial
from itertools import count
from math import inf, nan

import gmpy2
import numpy as np

from xref.numerics.function import Function, from_scipy
from xref.ops.common.derivatives import through_exp
from xref.ops.common.precise import Real, beyond_float64, memoized, precision
from xref.spec import Array, Example, Output, Sample, Value, backward, elementwise, m, require
from xref.spec.answer import Latitude

FAMILY = "gamma"
_POLES = "The value at a pole: 0 and the negative whole numbers."
_with_poles = partial(elementwise, nonfinite=Latitude.LIMIT, open_points=_POLES)


@lru_cache(maxsize=1 << 12)
def _bernoulli_share(j: int, bits: int) -> Real:
    """The Bernoulli number B(2j) over (2j)!."""
    return -2 * (-1) ** j * gmpy2.zeta(2 * j) / (2 * gmpy2.const_pi()) ** (2 * j)


@memoized
def _precise_zeta(s: Real, q: Real) -> Real:
    """For s > 1 and q > 0: the first terms one by one, and the rest by Euler and Maclaurin."""
    bits, total = precision(), gmpy2.mpfr(0)
    if gmpy2.is_infinite(s) or gmpy2.is_infinite(q):
        return q**-s
    negligible, smooth = gmpy2.exp2(-bits), s / 3 + bits / 6
    power = -int(s) if s < 1024 and gmpy2.is_integer(s) else -s
    while q < smooth:
        term = q**power
        total, q = total + term, q + 1
        if s > 2 and term <= negligible * total:
            return total
    term = q**power
    total += term * (q / (s - 1) + 0.5)
    factor = term * s / q
    for j in count(1):
        term = factor * _bernoulli_share(j, bits)
        total += term
        if abs(term) <= negligible * total:
            break
        factor *= (s + 2 * j - 1) * (s + 2 * j) / (q * q)
    return total


def _is_whole(x: Value) -> Array:
    return np.asarray(m.floor(Value(x.data)) == x)


def _is_odd(whole: Value) -> Array:
    return np.asarray(abs(m.fmod(Value(whole.data), 2)) == 1)


def _at_poles(x: Value) -> Array:
    return (x <= 0) & _is_whole(x)


def _slope_of_zeta(s: Value, q: Value) -> Value:
    """Kernels round s + 1, which is the exponent of the first term."""
    slope = -s * _positive_zeta(m.unrounded(s + 1), q)
    return through_exp(slope, (s + 1) * (abs(m.log(q)) + 1 / 2))


_positive_zeta: Function = Function(
    from_scipy("zeta"),
    _precise_zeta,
    [lambda s, q, y: nan, lambda s, q, y: _slope_of_zeta(s, q)],
)


def _hurwitz(s: Value, q: Value) -> Value:
    """For s > 1, and a whole s if q is negative. It is +inf at the poles."""
    poles = _at_poles(q)
    left = (q < 0) & ~poles

    def at(place: Value, wanted: Array) -> Value:
        return _positive_zeta(
            m.unrounded(m.where(wanted, s, 2)), m.unrounded(m.where(wanted, place, 1))
        )

    whole = m.floor(Value(q.data))
    result = at(m.where(left, q - whole, q), ~poles)
    if left.any():
        # The terms below zero are a second series, less its tail.
        sign = np.where(_is_odd(s), -1, 1)
        both = result + sign * at(whole + 1 - q, left)
        result = m.where(left, both - sign * at(1 - q, left), result)
    return m.where(poles, inf, result)


def _terms_of_lgamma(x: Value) -> Value:
    """Beside the roots, a logarithm of size 1 or the reflection's two logarithms cancel."""
    return 1 + m.where(x < 0, abs(x) * m.log(2 + abs(x)), 0)


_digamma = Function(
    from_scipy("digamma"),
    memoized(gmpy2.digamma),
    [lambda x, y: _polygamma(x, 1)],
    terms=lambda x: 1 + m.where(x < 0, m.log(2 + abs(x)), 0),
)


def psi(x: Value) -> Value:
    nearest = x.nearest()
    beyond_float64((nearest < 0) & (np.abs(nearest - np.rint(nearest)) < 2**-8))
    return _digamma(x)


log_gamma = Function(
    from_scipy("gammaln"),
    memoized(lambda x: gmpy2.lgamma(x)[0]),
    [lambda x, y: psi(x)],
    terms=_terms_of_lgamma,
)
_gamma = Function(from_scipy("gamma"), memoized(gmpy2.gamma), [lambda x, y: y * psi(x)])


def sign_of_gamma(x: Value) -> Array:
    return np.where((x < 0) & _is_odd(m.floor(Value(x.data))), -1, 1)


def _polygamma(x: Value, n: int) -> Value:
    if n == 0:
        return psi(x)
    beyond_float64(np.full(x.shape, n > 100))  # n! would bring back a sum that has underflowed
    order = m.exactly(np.array(n + 1.0))
    size = _gamma(order) * _hurwitz(order, x)
    return size if n % 2 else -size


@elementwise(
    aliases=["gammaln"],
    examples=[Example([1.0, 0.5, -2.0, -2.5, -inf], gives=[0, 0.57236494, inf, -0.05624372, inf])],
)
def lgamma(x: Value) -> Value:
    """The logarithm of the absolute value of the gamma function."""
    return log_gamma(x)


@_with_poles(
    aliases=["tgamma"],
    examples=[Example([5.0, 0.5, -0.5, -0.0, -1.0], gives=[24, 1.7724539, -3.5449077, -inf, nan])],
)
def gamma(x: Value) -> Output:
    """The gamma function, which is (x - 1)! at the positive whole numbers."""
    exponent = 8 + abs(x) * m.log(2 + abs(x)) + abs(m.log(abs(x)))
    return Output(through_exp(_gamma(x), exponent), customary=_at_poles(x))


@_with_poles(
    aliases=["psi"],
    examples=[Example([1.0, -0.5, 0.0, -0.0], gives=[-0.57721566, 0.036489974, -inf, inf])],
)
def digamma(x: Value) -> Output:
    """The derivative of lgamma."""
    return Output(psi(x), customary=_at_poles(x))


@_with_poles(
    domain=(0.05, 8),
    variants=[{"n": 1}, {"n": 2}],
    more=[
        Sample((4, 16), n=0),
        Sample((4, 16), n=5),
        Sample((4, 16), n=-1).invalid("a negative order"),
    ],
    examples=[
        Example([1.0, -0.5, -3.0, inf], n=1, gives=[1.6449341, 8.9348022, inf, 0.0]),
        Example([1.0, -0.5], n=2, gives=[-2.4041138, -0.82879664]),
    ],
)
def polygamma(x: Value, *, n: int) -> Output:
    """The n-th derivative of digamma."""
    require(n >= 0, "n cannot be negative")
    return Output(_polygamma(x, n), customary=_at_poles(x))


def _outside_mvlgamma(x: Value, *, p: int) -> Array:
    return x <= (p - 1) / 2


@_with_poles(
    domain=(1.25, 8),
    variants=[{"p": 2}],
    more=[Sample((4, 16), p=1), Sample((4, 16), p=3), Sample((4, 16), p=0).invalid("p of 0")],
    aliases=["multigammaln"],
    open_points="An x of (p - 1) / 2 or less.",
    examples=[Example([1.0, 2.0], p=2, gives=[1.1447299, 0.45158271])],
)
def mvlgamma(x: Value, *, p: int) -> Output:
    """The logarithm of the multivariate gamma function: p (p - 1) log(pi) / 4 plus the sum of
    lgamma(x - j / 2) for j from 0 to p - 1."""
    require(p >= 1, "p must be at least 1")
    spread = x.broadcast_to((p, *x.shape))
    terms = log_gamma(m.unrounded(spread - np.arange(p).reshape(p, *[1] * x.ndim) / 2))
    total = terms.sum(0) + p * (p - 1) * m.log(m.pi()) / 4
    return Output(total, customary=_outside_mvlgamma(x, p=p))


def _outside_zeta(x: Value, q: Value) -> Array:
    return (x <= 1) | (q <= 0)


@elementwise(
    domain={"x": (1.125, 8), "q": (0.25, 8)},
    nonfinite=Latitude.CUSTOMARY,
    aliases=["hurwitz_zeta"],
    open_points="An x of 1 or less, a q of 0 or less, and inputs that are not finite.",
    examples=[
        Example(
            [2.0, 3.0, 2.0, 1.0, 0.5],
            [1.0, 2.0, -0.5, 1.0, 1.0],
            gives=[1.6449341, 0.2020569, 8.9348022, inf, nan],
        )
    ],
)
def zeta(x: Value, q: Value) -> Output:
    """Hurwitz's zeta function: the sum of (q + k)^-x for k = 0, 1, 2 and so on."""
    converges = (x > 1) & ((q > 0) | _is_whole(x) | _at_poles(q))
    total = _hurwitz(m.where(converges, x, 2), m.where(converges, q, 1))
    result = m.where(converges, total, m.where(x == 1, inf, nan))
    return Output(result, customary=_outside_zeta(x, q))


GRADIENTS = [
    backward(lgamma, kinks=_at_poles),
    backward(digamma, kinks=_at_poles),
    backward(
        polygamma,
        derivative=lambda x, *, n: _polygamma(x, n + 1),
        kinks=lambda x, *, n: _at_poles(x),
    ),
    backward(mvlgamma, kinks=_outside_mvlgamma),
    backward(zeta, constant=["x"], kinks=_outside_zeta),
]
