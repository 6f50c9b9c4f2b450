"""The cause of wrong codes, named only where rounding again with it gives those codes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.judge.diagnosis.variants import Explanation, variants
from xref.judge.outputs import ExaminedOutput
from xref.numerics.mistakes import SWAPPED_NIBBLES, Cause, Mistake
from xref.numerics.rounding import widest
from xref.oracle.evaluate import BOTH
from xref.oracle.tiles import Region, within

# The elements of the steps on which the variants are tried, and the most if no part is that small.
_SAMPLED, _MOST_WORK = 1 << 15, 1 << 20


@dataclass(frozen=True)
class CodesFit:
    explanation: Explanation
    before: int  # the codes that are not the expected ones
    after: int

    @property
    def figure(self) -> str:
        return f"With that, a sample's differing codes fall from {self.before} to {self.after}."


def cause_of_codes(output: ExaminedOutput) -> CodesFit | None:
    holder = output.holder(output.focus)
    region, work = output.expected.grid.around(output.focus, _SAMPLED, holder.region)
    inside: Any = (*within(region, holder.region), ...)
    piece = output.expected.piece(holder.region, BOTH)
    want, got = (
        widest(np.asarray(x)).reshape(-1) for x in (piece.array[inside], output.actual[region])
    )
    is_wrong, fixed = holder.wrong_elements()[inside].reshape(-1), np.ones(want.size, bool)
    if (latitude := piece.stored.latitude) is not None:
        fixed = ~latitude[inside].any(-1).reshape(-1)

    def differ(ours: Array, theirs: Array) -> Array:
        return np.asarray(fixed & (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs)))

    def trials() -> Iterator[tuple[Explanation, Array]]:
        assert piece.stored.codes
        unrounded = piece.stored.codes[inside]
        for mistake, coding in unrounded.coding.mistaken():
            yield mistake, differ(coding.stored(unrounded.values).reshape(-1), got)
        if (swapped := _with_nibbles_swapped(output.actual, region)) is not None:
            yield SWAPPED_NIBBLES, differ(want, swapped)
        for variant in variants(output.expected, region, False) if work <= _MOST_WORK else ():
            if (answer := variant.answer(region)) is not None:
                yield variant.explanation, differ(answer, got)

    before, wrong = int(differ(want, got).sum()), int(is_wrong.sum())
    why, left = min(trials(), key=lambda trial: trial[1].sum())
    after, still_wrong = int(left.sum()), int((left & is_wrong).sum())
    # Any one code is some other rounding's, but hardly an overflow's.
    least = 1 if isinstance(why, Mistake) and why.cause is Cause.MISSING_CLAMP else 2
    # A few wrong codes may stand among many that a sound kernel's roundings have moved.
    mends_the_wrong = wrong > 0 and 10 * still_wrong <= wrong and before - after >= 0.8 * wrong
    if before - after >= least and (mends_the_wrong or 3 * after <= before):
        return CodesFit(why, before, after)
    return None


def _with_nibbles_swapped(actual: Array, region: Region) -> Array | None:
    if dtypes.bits_of(actual.dtype.name) != 4 or not actual.ndim or actual.shape[-1] % 2:
        return None
    *rows, columns = region
    partners = np.arange(columns.start, columns.stop) ^ 1
    return widest(actual[tuple(rows)][..., partners]).reshape(-1)
