"""Tools for the special functions that MPFR lacks, or computes slowly."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, TypeAlias

import gmpy2

from xref.numerics.arithmetic import current
from xref.spec import Array

Real: TypeAlias = Any  # an MPFR number


def precision() -> int:
    return int(gmpy2.get_context().precision)


@contextmanager
def more_bits(extra: float) -> Iterator[None]:
    with gmpy2.context(precision=precision() + max(int(extra), 0) + 16):
        yield


def memoized(function: Callable[..., Real]) -> Callable[..., Real]:
    """A costly function, cached: one verdict asks for the same element several times over."""

    @lru_cache(maxsize=1 << 13)
    def cached(bits: int, signs: tuple[bool, ...], *arguments: Real) -> Real:
        return function(*arguments)

    def call(*arguments: Real) -> Real:
        if any(map(gmpy2.is_nan, arguments)):
            return gmpy2.nan()
        # The two zeros are equal as keys.
        return cached(precision(), tuple(map(gmpy2.is_signed, arguments)), *arguments)

    return call


def series(ratio: Callable[[int], Real]) -> Real:
    """1 + r(1) + r(1) r(2) + ..., up to the first term too small to matter."""
    term = total = gmpy2.mpfr(1)
    negligible = gmpy2.exp2(-precision())
    for k in count(1):
        term *= ratio(k)
        total += term
        if not abs(term) > negligible * abs(total):
            break
    return total


def beyond_float64(mask: Array) -> None:
    """Sends elements to MPFR, where the float64 function is not good enough."""
    current().redo_in_mpfr(mask)
