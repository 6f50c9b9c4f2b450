"""A tensor's error beside that of runs with nothing but rounding errors.

docs/drift.md explains the measure and its limit.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import fdtri

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.base.drift import Doubt, Versions
from xref.numerics.error_model import ROUNDING

_CHANCE = math.exp(-12)  # that a sound run passes the limit, as in the judge's tests
_OTHER_STEPS = 2  # a sound kernel may take other steps, as in the tight bound
_CHUNK = 1 << 18  # elements
_TOO_WIDE = "rounding alone may leave an error as large as the answer"


@dataclass(frozen=True)
class Gap:
    """Each figure is a root mean square of relative errors."""

    dtype: str
    error: float  # infinite for a NaN, an overflow or another shape
    predicted: float
    limit: float  # what a sound run stays within
    doubt: str = ""  # why it shows nothing either way
    remark: str = ""  # why the error is infinite
    rows: tuple[int, int] = (0, 0)  # how many are beyond the limit, and how many there are
    worst_share: float = 0.0  # its largest error, against the largest of the rounded runs

    @property
    def exceeds(self) -> bool:
        return self.error > self.limit and not self.doubt

    @property
    def exceeds_anywhere(self) -> bool:
        """As a whole, or in its worst element."""
        return self.exceeds or self.worst_share > self.limit / (self.predicted or self.limit)

    @property
    def severity(self) -> tuple[bool, bool, float]:
        return self.exceeds, bool(self.doubt), self.error / self.limit

    def to_json(self) -> dict[str, Any]:
        figures = {"error": self.error, "predicted": self.predicted, "limit": self.limit}
        return {
            "dtype": self.dtype,
            **{name: x if math.isfinite(x) else None for name, x in figures.items()},
            "exceeds": self.exceeds,
            "doubt": self.doubt or None,
            "remark": self.remark or None,
        }


def gap_of(tensor: Versions, doubt: Doubt | None = None) -> Gap | None:
    """None if there is nothing to say, as of integers that are the same."""
    real, exact, dtype = tensor.real, tensor.exact, dtype_of(tensor.real)
    if real.shape != exact.shape:
        remark = f"its shape is {[*real.shape]}, and the reference's {[*exact.shape]}"
    elif not real.size:
        return None
    elif tensor.rounded:
        return _measured(tensor, doubt)
    elif count := np.count_nonzero((real != exact) & ((real == real) | (exact == exact))):
        remark = f"{count} of its {real.size} elements are not the reference's"
    else:
        return None
    return Gap(dtype, math.inf, 0.0, math.ulp(0), doubt.reason if doubt else "", remark)


def _measured(tensor: Versions, doubt: Doubt | None) -> Gap:
    # The reference's, since a model that gives a coarser dtype has an error to answer for.
    form = dtypes.format_of(dtype_of(tensor.rounded[0]))
    sums = _Sums(tensor, form.largest)
    count, runs = max(sums.count, 1), len(tensor.rounded)
    squares = np.diag(sums.products) / count
    # Only the run that rounds to nearest has the errors that do not average out.
    predicted = math.sqrt(max(squares[0], squares.mean()))
    chance = fdtri(freedom := sums.freedom, runs * freedom, 1 - _CHANCE)
    least = math.sqrt(ROUNDING) * form.roundoff
    limit = _OTHER_STEPS * math.sqrt(chance) * max(predicted, least)
    gap = Gap(dtype_of(tensor.real), math.sqrt(sums.rows.sum() / count), predicted, limit)
    gap = replace(gap, worst_share=sums.worst[0] / max(sums.worst[1], least))
    if sums.lost:
        remark = f"{sums.lost} of its elements are NaN or infinite in only one of the runs"
        gap = replace(gap, error=math.inf, remark=remark)
    if not gap.exceeds:
        is_blind = 0 < math.sqrt(sums.size / count) <= limit or (sums.unsure > sums.count)
        return replace(gap, doubt=_TOO_WIDE * is_blind)
    rows = sums.rows.size
    gap = replace(gap, rows=(int(np.count_nonzero(sums.rows * rows / count > limit**2)), rows))
    if doubt and not (doubt.is_in_few_rows and 2 * gap.rows[0] > rows > 2):
        return replace(gap, doubt=doubt.reason)
    return gap


class _Sums:
    """Of errors relative to each element, or to the mean magnitude where that is larger.

    So neither a few massive activations nor a mask decides the whole.
    """

    def __init__(self, tensor: Versions, largest: float) -> None:
        width = tensor.exact.shape[-1] if tensor.exact.ndim else 1
        arrays = [x.reshape(-1, width) for x in (tensor.real, tensor.exact, *tensor.rounded)]
        sizes = np.abs(arrays[1])
        is_usual = sizes < largest / 2
        usual = sizes.sum(where=is_usual) / np.count_nonzero(is_usual)
        self._usual, self._largest = usual if usual > 0 else 1.0, largest
        self.count = self.lost = self.unsure = 0
        self.size = self._fourth_powers = 0.0
        self.worst = np.zeros(2)  # the real run's largest error, and that of the rounded ones
        self.products = np.zeros((len(tensor.rounded),) * 2)  # of the rounded runs' errors
        step = max(_CHUNK // width, 1)
        chunks = ([x[n : n + step] for x in arrays] for n in range(0, len(sizes), step))
        self.rows = np.concatenate([self._add(np.array(x, np.float64)) for x in chunks])

    def _add(self, versions: Array) -> Array:
        """Gives the sum of each row's squared real errors."""
        real, exact, rounded = versions[0], versions[1], versions[2:]
        # A mask may hold the dtype's least number, or overflow from it.
        is_same = (np.maximum(real, exact) <= -self._largest / 2) | np.isnan(real) & np.isnan(exact)
        is_same |= np.isinf(exact) & (real == exact)
        is_finite = np.isfinite(real) & np.isfinite(exact)
        is_counted = is_finite & ~is_same & np.isfinite(rounded).all(0)
        self.count += int(np.count_nonzero(is_counted))
        self.lost += int(np.count_nonzero(~is_finite & ~is_same))
        self.unsure += int(np.count_nonzero(is_finite & ~is_same & ~is_counted))
        scale = np.maximum(np.abs(exact), self._usual)
        self.size += float(np.square(exact / scale).sum(where=is_counted))
        errors = np.where(is_counted, (rounded - exact) / scale, 0).reshape(len(rounded), -1)
        self.products += errors @ errors.T
        self._fourth_powers += float(np.square(np.square(errors).sum(0)).sum())
        own = np.where(is_counted, (real - exact) / scale, 0)
        self.worst = np.maximum(self.worst, [np.abs(own).max(), np.abs(errors).max()])
        return np.asarray(np.square(own).sum(-1))

    @property
    def freedom(self) -> float:
        """The number of independent errors. With n, two runs' squared correlation is about 1/n."""
        squares = np.diag(self.products)
        if not self._fourth_powers:
            return max(self.count, 1)
        alike = np.nan_to_num(self.products**2 / np.outer(squares, squares))
        by_runs = 1 / alike[np.triu_indices(len(squares), 1)].mean()
        return float(max(min(by_runs, squares.sum() ** 2 / self._fourth_powers), 1))
