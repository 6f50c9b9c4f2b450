"""What a test harness compares, and how it rules."""

from dataclasses import dataclass

import numpy as np

from xref.base.arrays import Array
from xref.numerics.rounding import widest


@dataclass(frozen=True)
class Compared:
    """What a harness compares: flat arrays, and the user's own tolerances if any."""

    dtype: str
    actual: Array
    golden: Array
    third_party: Array
    rtol: float | None = None
    atol: float | None = None
    ptol: float | None = None  # the share of elements that may be apart

    def tolerances(self, rtol: float, atol: float) -> tuple[float, float]:
        return rtol if self.rtol is None else self.rtol, atol if self.atol is None else self.atol

    def wide(self) -> tuple[Array, Array]:
        return widest(self.actual), widest(self.golden)

    def share_apart(self, rtol: float, atol: float) -> float:
        return float(np.mean(~np.isclose(*self.wide(), rtol, atol, equal_nan=True)))

    def nonfinites_agree(self) -> bool:
        actual, golden = self.wide()
        return bool(same(actual, golden)[~(np.isfinite(actual) & np.isfinite(golden))].all())

    def finite_pairs(self) -> tuple[Array, Array]:
        actual, golden = self.wide()
        finite = np.isfinite(actual) & np.isfinite(golden)
        return actual[finite], golden[finite]


@dataclass(frozen=True)
class Ruling:
    passed: bool | None  # None where the method does not apply
    detail: str


def same(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


NONFINITE = Ruling(False, "NaN or infinity in different places")
