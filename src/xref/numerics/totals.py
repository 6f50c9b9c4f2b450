"""A sum whose parts were worked out apart, as the tiles of a large problem are."""

from fractions import Fraction
from typing import Any

import gmpy2
import numpy as np

from xref.numerics.arithmetic import Tier, current
from xref.numerics.error_model import EXACT, squared
from xref.numerics.value import Value, computed, lift


class Total:
    def __init__(self, first: Value) -> None:
        self._data, self._error, self._is_complex = first.data, first.error, first.is_complex
        self._parts = 1
        self._squares: Any = squared(first.data) if current().model.tracks_variance else None
        self._largest: Any = self._squares

    def add(self, part: Value) -> None:
        self._data, self._error = self._data + part.data, self._error + part.error
        self._parts += 1
        if self._squares is not None:
            self._squares = self._squares + squared(part.data)
            self._largest = np.maximum(self._largest, squared(self._data))

    def value(self, count: int, alike: float) -> Value:
        """The sum, which a kernel may form from its `count` terms in one go."""
        error, model = EXACT, current().model
        if model:
            sizes = np.asarray(self._data), self._squares, self._largest
            error = model.regrouped(self._error, *sizes, self._parts, count, alike)
        return computed(self._data, error, [], is_complex=self._is_complex)


def scaled(x: Value, factor: Fraction) -> Value:
    """x times a factor that is exact here, and that a kernel rounds."""
    exact = gmpy2.mpq(factor.numerator, factor.denominator)
    data = x.data * (exact if current().tier is Tier.MPFR else float(factor))
    error = x.error.times(float(factor)) + lift(float(factor)).error.times(x.data)
    return computed(data, error, [], is_complex=x.is_complex)
