"""The arithmetic that a formula runs in, and what each of its steps may cost a kernel."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeAlias

import gmpy2
import numpy as np

from xref import dtypes
from xref.numerics import arrays
from xref.numerics.rounding import Array, widest

# Everything about errors comes in pairs: for the tight bound, then for the loose one.
Weights: TypeAlias = tuple[Any, Any]

# A sum that is further than this from the truth, against its absolute terms, is never excused.
WORST_SUM_ERROR = 1e-3


class Tier(Enum):
    FLOAT64 = auto()
    MPFR = auto()
    INTEGER = auto()  # Python integers, which never overflow
    NATIVE = auto()  # the inputs' own integers, for formulas that only select


@dataclass
class Arithmetic:
    """One evaluation of a formula on behalf of a kernel that works in `dtype`."""

    tier: Tier
    dtype: str
    precision: int = 192
    tracks_errors: bool = True
    flushes_subnormals: bool = False
    narrow_accumulator: bool = False
    only_sums: bool = False  # and products: no library function has been called
    longest_sum: int = 0
    # Masks of where float64 overflowed, or could not tell which side of a step it is on.
    doubts: list[Array] = field(default_factory=list)

    @property
    def is_integer(self) -> bool:
        return self.tier in (Tier.INTEGER, Tier.NATIVE)

    @property
    def format(self) -> dtypes.Format:
        return dtypes.format_of(self.dtype)

    @property
    def roundoff(self) -> float:
        """The unit roundoff of a sound kernel's registers, which are at least float32."""
        return min(self.format.roundoff, 2.0**-24)

    @property
    def rounding_cost(self) -> Weights:
        """One operation: rounded in a register, or at worst stored in the dtype."""
        return self.roundoff, self.format.roundoff * (4 if self.format.bits >= 32 else 1)

    @property
    def library_cost(self) -> Weights:
        """One call of a library function such as exp: 8 eps, or at worst 32 (4 in 16 bits)."""
        return 16 * self.roundoff, self.format.roundoff * {8: 2, 16: 8}.get(self.format.bits, 64)

    def summing_cost(self, terms: Array | int) -> Weights:
        """A sum of so many terms, against the sum of their magnitudes."""
        self.longest_sum = max(self.longest_sum, most_of(terms))
        if self.narrow_accumulator:
            worst = terms * self.format.roundoff
        else:
            worst = np.minimum(terms * self.roundoff, WORST_SUM_ERROR)
        return np.minimum(4 * np.sqrt(terms) * self.roundoff, worst), worst

    def own_error(self, tight: Any) -> Any:
        """A bound on this evaluation's error, given the tight bound on a kernel's.

        Both come from the same steps at different roundoffs. The margin of 2^13 roundoffs covers
        SciPy's special functions and the worst case of a sum of 10^9 terms. That of n terms is
        sqrt(n) / 4 times the tight bound, and is taken eightfold where there are only sums.
        """
        if self.tier is Tier.MPFR:
            return tight * (gmpy2.exp2(13 - self.precision) / self.roundoff)
        margin = 8 + 2 * math.sqrt(self.longest_sum) if self.only_sums else 2.0**13
        return tight * (margin * 2.0**-53 / self.roundoff)

    def represent(self, array: Array) -> Array:
        """Machine numbers as this tier holds them, unchanged in value."""
        if self.tier is Tier.FLOAT64:
            return widest(array)
        if self.tier is Tier.MPFR:
            return arrays.to_mpfr(array)
        if array.dtype == bool:
            array = array.astype(np.int8)
        return array.astype(object) if self.tier is Tier.INTEGER else array

    def doubt(self, mask: Array) -> None:
        if self.tier is Tier.FLOAT64 and mask.any():
            self.doubts.append(mask)

    @contextmanager
    def active(self) -> Iterator["Arithmetic"]:
        token = _CURRENT.set(self)
        try:
            with np.errstate(all="ignore"), gmpy2.context(precision=self.precision):
                yield self
        finally:
            _CURRENT.reset(token)

    @contextmanager
    def untracked(self) -> Iterator[None]:
        before = self.tracks_errors, self.doubts
        self.tracks_errors, self.doubts = False, []
        try:
            yield
        finally:
            self.tracks_errors, self.doubts = before


_CURRENT: ContextVar[Arithmetic] = ContextVar("arithmetic")


def most_of(terms: Array | int) -> int:
    return terms if isinstance(terms, int) else int(np.max(terms, initial=0))


def current() -> Arithmetic:
    return _CURRENT.get()
