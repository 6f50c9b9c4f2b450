"""The gamma function and its kin."""

from math import inf

import gmpy2

from xref.spec import Example, Function, Value, elementwise, from_scipy, m


def _terms_of_lgamma(x: Value) -> Value:
    """Beside the roots, a logarithm of size 1 or the reflection's two logarithms cancel."""
    return 1 + m.where(x < 0, abs(x) * m.log(2 + abs(x)), 0)


_digamma = Function(from_scipy("digamma"), gmpy2.digamma)
_lgamma = Function(
    from_scipy("gammaln"),
    lambda x: gmpy2.lgamma(x)[0],
    [lambda x, y: _digamma(x)],
    terms=_terms_of_lgamma,
)


@elementwise(
    aliases=["gammaln"],
    examples=[Example([1.0, 0.5, -2.0, -2.5, -inf], gives=[0, 0.57236494, inf, -0.05624372, inf])],
)
def lgamma(x: Value) -> Value:
    """The logarithm of the absolute value of the gamma function."""
    return _lgamma(x)
