"""A sum whose parts were worked out apart, as the tiles of a large problem are."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import gmpy2
import numpy as np

from xref.numerics.arithmetic import Tier, current
from xref.numerics.error_model import EXACT, squared
from xref.numerics.terms import alike
from xref.numerics.value import Value, computed, lift

_BLOCK = 1 << 18


class Total:
    def __init__(self, first: Value) -> None:
        self._data, self._error, self._is_complex = first.data, first.error, first.is_complex
        self._parts, self._terms = 1, first.terms
        self._squares: Any = squared(first.data) if current().model.tracks_variance else None
        self._largest: Any = self._squares

    def add(self, part: Value) -> None:
        self._data, self._error = self._data + part.data, self._error + part.error
        self._parts, self._terms = self._parts + 1, self._terms + part.terms
        if self._squares is not None:
            self._squares = self._squares + squared(part.data)
            self._largest = np.maximum(self._largest, squared(self._data))

    def value(self, count: int, alike: Any) -> Value:
        """The sum, which a kernel may form from its terms, at least `count`, in one go."""
        count = max(count, self._terms)
        error, model = EXACT, current().model
        if model:
            sizes = np.asarray(self._data), self._squares, self._largest
            error = model.regrouped(self._error, *sizes, self._parts, count, alike)
        return computed(self._data, error, [], is_complex=self._is_complex)


def goes_in_blocks(rows: Value) -> bool:
    return rows.shape[1] > _BLOCK and not (rows.traced or current().mistake or current().is_integer)


def sum_of_rows(terms_of: Callable[[slice], Value], rows: Value) -> Value:
    """A column of the sums of `terms_of(columns)`. Very long rows go a block at a time."""
    count, length = rows.shape
    if not goes_in_blocks(rows):
        return terms_of(slice(None)).sum(1, keepdims=True)
    width = max(_BLOCK // max(count, 1), 64)
    parts = (terms_of(slice(n, n + width)).sum(1, keepdims=True) for n in range(0, length, width))
    total = Total(next(parts))
    for part in parts:
        total.add(part)
    current().note_sum(length)
    return total.value(length, alike(rows.data, 1))


def scaled(x: Value, factor: Fraction) -> Value:
    """x times a factor that is exact here, and that a kernel rounds."""
    exact = gmpy2.mpq(factor.numerator, factor.denominator)
    data = x.data * (exact if current().tier is Tier.MPFR else float(factor))
    error = x.error.times(float(factor)) + lift(float(factor)).error.times(x.data)
    return computed(data, error, [], is_complex=x.is_complex)
