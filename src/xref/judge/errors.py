"""The errors of a region's elements, in deviations of a sound kernel's."""

import math
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.judge.elements import Grade
from xref.numerics.error_model import REACH
from xref.numerics.rounding import widest
from xref.oracle import Piece
from xref.spec import accuracy
from xref.spec.accuracy import Rule
from xref.spec.answer import Latitude

# Stands for an error that has no size, as that of a NaN. Its square can be added up in float32.
BOUNDLESS = 1e15
_UNFIXED = np.uint8(Latitude.OPEN | Latitude.CUSTOMARY | Latitude.ANY_SIGN)


class RegionErrors:
    """All flat. `z` is the error in deviations, and `squares` its square."""

    def __init__(self, piece: Piece, got: Array) -> None:
        modelled = piece.stored.deviation
        is_single = modelled is not None and modelled.dtype == np.float32
        self.want, given = (
            (x.astype(np.float32) if is_single else widest(x)).reshape(-1)
            for x in (piece.array, got)
        )
        self.error = np.subtract(given, self.want, out=given if is_single else None)
        self.deviation = deviation_of(dtype_of(piece.array), piece.rule, modelled, self.want)
        self.z = self.error / self.deviation
        self.squares: Array = np.abs(self.z) ** 2 if self.z.dtype.kind == "c" else self.z * self.z
        self.largest = float(self.squares.max(initial=0))
        self._latitude = piece.stored.latitude

    def special(self) -> Array | None:
        """The elements that are not finite, or whose value is not simply fixed."""
        mask = None if math.isfinite(self.largest) else ~np.isfinite(self.error)
        if self._latitude is not None:
            marked = self._latitude.any(-1).reshape(-1)
            mask = marked if mask is None else mask | marked
        return mask

    def settle(self, positions: Array, grades: Array, *, is_lenient: bool) -> None:
        """Leaves out what no test is to count, given the grades of the elements that are off.

        If `is_lenient`, the operator's rule knows of a condition that the deviation does not.
        """
        is_plain = self._latitude is None and self.largest < BOUNDLESS**2 and not is_lenient
        if is_plain and Grade.DIFFERS not in grades:
            return
        wrong = np.zeros(self.z.size, bool)
        wrong[positions[grades == Grade.WRONG]] = True
        excused = ~(self.squares < (REACH if is_lenient else BOUNDLESS) ** 2) & ~wrong
        excused[positions[grades == Grade.DIFFERS]] = True
        if self._latitude is not None:
            excused |= (self._latitude & _UNFIXED).any(-1).reshape(-1) & ~wrong
        boundless = wrong & ~(self.squares < BOUNDLESS**2)
        sizeless = ~np.isfinite(self.error) | (excused & ~(is_lenient & (self.squares >= REACH**2)))
        self.want, self.error = (np.where(sizeless, 0, x) for x in (self.want, self.error))
        self.z[excused] = self.squares[excused] = 0
        self.z[boundless], self.squares[boundless] = BOUNDLESS, BOUNDLESS**2
        self.largest = float(self.squares.max(initial=0))


def deviation_of(dtype: str, rule: Rule, modelled: Array | None, want: Array) -> Array:
    """A sound kernel's, for each element; never zero."""
    if dtype not in dtypes.INEXACT:
        return np.full(want.shape, 0.1)
    form = dtypes.format_of(dtype)
    least: Any = accuracy.underflow(dtype) / REACH
    if ulps := rule.ulps(dtype):  # an ULP is 1.5 roundoffs on average
        least = np.fmax(np.abs(want) * (1.5 * form.roundoff * ulps / REACH), least)
    if modelled is None or not rule.is_modelled:
        return np.broadcast_to(least, want.shape)
    return np.asarray(np.maximum(modelled.reshape(-1), least))


def norm(x: Array) -> float:
    total = math.sqrt(np.vdot(x, x).real)
    if 1e-12 < total < 1e18 or not (largest := float(np.abs(x).max(initial=0))):
        return total
    scaled = widest(x) / largest
    return largest * math.sqrt(np.vdot(scaled, scaled).real)
