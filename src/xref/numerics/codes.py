"""Codes: the few numbers that a quantised tensor holds, and the rounding that leads to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.dtypes import Rounding
from xref.numerics import arrays
from xref.numerics.arithmetic import current
from xref.numerics.error_model import REACH
from xref.numerics.mistakes import (
    E4M3_LARGEST,
    FNUZ_LARGEST,
    Cause,
    Mistake,
    mistaken_scales,
    of_scales,
)
from xref.numerics.rounding import convert, rounded, whole, widest
from xref.numerics.value import Value, exactly, move, where

# "nearest" breaks ties as the dtype does.
RoundMode: TypeAlias = Literal["nearest", "half_away", "trunc", "floor", "ceil"]

# Of a negative number, and of any other.
_ROUNDINGS: dict[str, tuple[Rounding, Rounding]] = {
    "half_away": (Rounding.NEAREST_AWAY, Rounding.NEAREST_AWAY),
    "trunc": (Rounding.TOWARD_ZERO, Rounding.TOWARD_ZERO),
    "floor": (Rounding.AWAY_FROM_ZERO, Rounding.TOWARD_ZERO),
    "ceil": (Rounding.TOWARD_ZERO, Rounding.AWAY_FROM_ZERO),
}
_MISROUNDED: dict[RoundMode, Mistake] = {
    "nearest": Mistake(Cause.ROUNDING_MODE, "The codes are rounded to the nearest."),
    "half_away": Mistake(Cause.TIES_AWAY, "Ties are rounded away from zero, and not to even."),
    "trunc": Mistake(Cause.TRUNCATION, "The codes are cut off towards zero, and not rounded."),
    "floor": Mistake(Cause.ROUNDING_MODE, "The codes are rounded down."),
    "ceil": Mistake(Cause.ROUNDING_MODE, "The codes are rounded up."),
}


@dataclass(frozen=True)
class Coding:
    """Rounds to a dtype, adds a zero point and clamps. A larger value never has a smaller code."""

    dtype: str
    low: float
    high: float  # infinite where nothing is clamped
    mode: RoundMode = "nearest"
    zero_point: Any = 0  # whole numbers that broadcast with the values
    # The deviations that a value can be off by at most, where it comes of only a few roundings.
    most_deviations: float = np.inf

    @classmethod
    def saturating(cls, dtype: str, **fields: Any) -> "Coding":
        return cls(dtype, *range_of(dtype), **fields)

    def __call__(self, values: Array) -> Array:
        """In float64. A float that overflows is infinite, even in a dtype that has NaN for that."""
        return np.asarray(np.clip(self._rounded(values) + self.zero_point, self.low, self.high))

    def _rounded(self, values: Array) -> Array:
        def to_dtype(rounding: Rounding | None) -> Array:
            if self.dtype in dtypes.FLOATS:
                return rounded(values, self.dtype, rounding)
            return whole(values, rounding or Rounding.NEAREST_EVEN)

        below, above = _ROUNDINGS.get(self.mode, (None, None))
        if below is above:
            return to_dtype(above)
        return np.where(values < 0, to_dtype(below), to_dtype(above))

    def stored(self, values: Array) -> Array:
        """The codes as the dtype holds them, in float64. An integer for a NaN is 0."""
        codes = self(values)
        if self.dtype in dtypes.INTEGERS:
            codes = np.clip(np.nan_to_num(codes), -(2.0**62), 2.0**62).astype(np.int64)
        return widest(convert(codes, self.dtype))

    def mistaken(self) -> Iterator[tuple[Mistake, "Coding"]]:
        """What kernels do in its place."""
        for mode, mistake in _MISROUNDED.items():
            if mode != self.mode:
                yield mistake, replace(self, mode=mode)
        is_integer = self.dtype in dtypes.INTEGERS
        sentence = f"Values beyond the range are not clamped, and {_OVERFLOWS[is_integer]}."
        yield Mistake(Cause.MISSING_CLAMP, sentence), replace(self, low=-np.inf, high=np.inf)
        for low, high in self._other_ranges():
            sentence = f"The codes are clamped to {low:g} and {high:g}"
            sentence += f", not to {self.low:g} and {self.high:g}."
            yield Mistake(Cause.CODE_RANGE, sentence), replace(self, low=low, high=high)
        for shift, side in ((1, "high"), (-1, "low")) if is_integer else ():
            mistake = Mistake(Cause.ZERO_POINT, f"The zero point is one too {side}.")
            yield mistake, replace(self, zero_point=self.zero_point + shift)

    def _other_ranges(self) -> Iterator[tuple[float, float]]:
        if self.dtype in dtypes.SIGNED:
            yield -self.high - (self.low == -self.high), self.high
        elif self.high == E4M3_LARGEST:
            yield -FNUZ_LARGEST, FNUZ_LARGEST


_OVERFLOWS = {True: "wrap around", False: "overflow"}


@dataclass(frozen=True)
class Unrounded:
    """The values behind an output's codes, with the errors that a kernel may have in them."""

    coding: Coding
    values: Array
    tight: Array
    deviation: Array

    @classmethod
    def of(cls, x: Value, coding: Coding) -> "Unrounded":
        def measure(error: Array | None) -> Array:
            if error is None:
                return np.broadcast_to(0.0, x.shape)
            return np.nan_to_num(arrays.to_float64(np.asarray(error)), posinf=0)

        variance = x.error.variance
        deviation = measure(None if variance is None else variance**0.5)
        return cls(coding, arrays.to_float64(x.data, odd=True), measure(x.error.bound), deviation)

    def __getitem__(self, index: Any) -> "Unrounded":
        zero_point = np.broadcast_to(self.coding.zero_point, self.values.shape)[index]
        measures = (x[index] for x in (self.values, self.tight, self.deviation))
        return Unrounded(replace(self.coding, zero_point=zero_point), *measures)

    def at(self, positions: Array) -> "Unrounded":
        """The elements at these flat positions."""
        solid = self if self.values.ndim else self[None]
        return solid[np.unravel_index(positions, solid.values.shape)]

    def reaches(self, codes: Array, distance: Array) -> Array:
        """Where some value within that distance has the given code."""
        low, high = self.coding(self.values - distance), self.coding(self.values + distance)
        if self.coding.dtype in dtypes.FLOATS:
            form = dtypes.format_of(self.coding.dtype)
            if not form.has_infinity:  # NaN stands for an overflow
                overflow = np.copysign(np.inf, self.values)
                codes = np.where(np.isnan(codes) & np.isinf(low + high), overflow, codes)
        return np.asarray((low <= codes) & (codes <= high))

    @property
    def nbytes(self) -> int:
        return 3 * self.values.nbytes


def range_of(dtype: str) -> tuple[float, float]:
    if dtype in dtypes.INTEGERS:
        return dtypes.integer_range(dtype)
    form = dtypes.format_of(dtype)
    return form.lowest, form.largest


def coded(x: Value, coding: Coding) -> Value:
    """The codes, for steps that go on with them. Their error reaches to any that may be right."""
    arithmetic, found = current(), Unrounded.of(x, coding)
    arithmetic.trace.reads_errors = True
    codes = coding(found.values)

    def span(distance: Array) -> Array:
        moves = (np.abs(coding(found.values + step) - codes) for step in (-distance, distance))
        return np.asarray(np.nan_to_num(np.maximum(*moves), posinf=0))

    if not x.error:
        return exactly(codes)
    far = arithmetic.model.in_full(found.deviation, found.values) * min(
        coding.most_deviations, REACH
    )
    return exactly(codes).with_error(arithmetic.model.jump(span(found.tight), span(far)))


def exact_by_powers_of_two(result: Value, x: Value, scale: Value, factor: Array) -> Value:
    """`result` is x times a `factor`, which is the scale or its reciprocal. Where that is a power
    of two, no kernel rounds anything, and so a tie stays one."""
    is_exact = np.abs(np.frexp(scale.nearest())[0]) == 0.5
    if not is_exact.any():
        return result
    for measure in (scale.error.bound, scale.error.variance):
        is_exact = is_exact if measure is None else is_exact & (measure == 0)
    return where(is_exact, Value(result.data, x.error.times(factor)), result)


def misplaced(scale: Value, name: str = "scale") -> Value:
    """The scales, of which a kernel may read the wrong one."""
    if current().mistake and (mistake := current().mistaken(of_scales(name, scale.shape))):
        return move(lambda array: mistaken_scales(mistake, array), scale)
    return scale
