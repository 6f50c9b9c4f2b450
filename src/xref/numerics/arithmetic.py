"""The arithmetic that a formula runs in."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.numerics import arrays
from xref.numerics.error_model import ErrorModel
from xref.numerics.mistakes import Mistake
from xref.numerics.rounding import widest
from xref.numerics.terms import most_of


class Tier(Enum):
    FLOAT64 = auto()
    MPFR = auto()
    INTEGER = auto()  # Python integers, which never overflow
    NATIVE = auto()  # the inputs' own integers, for formulas that only select


@dataclass
class Trace:
    """What an evaluation met on its way."""

    longest_sum: int = 0
    has_library_calls: bool = False
    has_products: bool = False
    reads_errors: bool = False  # its values or marks depend on them, so they must be tracked
    offers: list[Sequence[Mistake]] = field(default_factory=list)  # of mistakes, by its steps


@dataclass
class Arithmetic:
    """One evaluation of a formula on behalf of a kernel that works in the model's dtype."""

    tier: Tier
    model: ErrorModel
    precision: int = 192
    flushes_subnormals: bool = False
    only_sums: bool = False  # and products, as the operator's rule has it
    mistake: Mistake | None = None
    # Masks of where float64 overflowed, or could not tell which side of a step it is on.
    needs_mpfr: list[Array] | None = None
    trace: Trace = field(default_factory=Trace)

    @property
    def dtype(self) -> str:
        return self.model.dtype

    @property
    def is_integer(self) -> bool:
        return self.tier in (Tier.INTEGER, Tier.NATIVE)

    @property
    def format(self) -> dtypes.Format:
        return self.model.format

    @property
    def roundoff(self) -> float:
        return self.model.roundoff

    def note_sum(self, count: Array | int) -> None:
        self.trace.longest_sum = max(self.trace.longest_sum, most_of(count))

    def mistaken(self, mistakes: Sequence[Mistake]) -> Mistake | None:
        """The one of a step's mistakes that this evaluation is to make, if any."""
        if self.mistake is None:
            return None
        self.trace.offers.append(mistakes)
        sentence = self.mistake.sentence
        return next((m for m in mistakes if m.sentence == sentence and m == self.mistake), None)

    def own_error(self, tight: Any) -> Any:
        """A bound on this evaluation's error, given the bound on a kernel's.

        Both come from the same steps at different roundoffs. The margin of 2^13 roundoffs covers
        SciPy's special functions and the worst case of a sum of 10^9 terms. That of n terms is
        sqrt(n) / 4 times the tight bound, and is taken eightfold where there are only sums.
        """
        if self.tier is Tier.MPFR:
            return tight * (gmpy2.exp2(13 - self.precision) / self.roundoff)
        only_sums = self.only_sums and not self.trace.has_library_calls
        margin = 8 + 2 * math.sqrt(self.trace.longest_sum) if only_sums else 2.0**13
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

    def redo_in_mpfr(self, mask: Array) -> None:
        if self.needs_mpfr is not None and mask.any():
            self.needs_mpfr.append(mask)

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
        before = self.model, self.needs_mpfr
        self.model, self.needs_mpfr = without_errors(self.dtype), None
        try:
            yield
        finally:
            self.model, self.needs_mpfr = before

    def in_dtype(self, dtype: str) -> "Arithmetic":
        """For some steps of the same evaluation, which a kernel does in another dtype."""
        return replace(self, model=replace(self.model, dtype=dtype))


_CURRENT: ContextVar[Arithmetic] = ContextVar("arithmetic")


def without_errors(dtype: str) -> ErrorModel:
    return ErrorModel(dtype, tracks_bound=False, tracks_variance=False)


def current() -> Arithmetic:
    return _CURRENT.get()


def is_evaluating() -> bool:
    return _CURRENT.get(None) is not None
