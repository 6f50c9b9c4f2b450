"""Judges codes by the values that they were rounded from.

Another code than the exact one is right only if a value within the allowed error rounds to it.
"""

import math

import numpy as np

from xref.base.arrays import Array
from xref.judge.statistics import LIMIT
from xref.numerics.codes import Unrounded
from xref.spec.accuracy import PROPAGATED

_DISTANCES = np.arange(0, 6.01, 0.25)  # in deviations
_MEAN_ERROR = 0.3  # likewise: what errors of second order leave
_LEAST_MOVED = 24


def are_right(unrounded: Unrounded, codes: Array, limit: float) -> tuple[Array, Array]:
    """Where codes are ok, and where a sound kernel, off by `limit` deviations, may give them."""
    loose = unrounded.deviation * min(limit, unrounded.coding.most_deviations)
    # The bound is a worst case, and so admits after a long sum what no sound kernel gives.
    tight = np.minimum(unrounded.tight * PROPAGATED.tight_factor, loose)
    return unrounded.reaches(codes, tight), unrounded.reaches(codes, loose)


def bias_of(unrounded: Unrounded, codes: Array, dependence: float) -> str | None:
    """Says so if more codes have moved in one direction than a sound kernel's would.

    All are flat. `dependence` is the reciprocal of the number of independent errors among them.
    Equal values round alike, and count once.
    """
    shift = _MEAN_ERROR + 5 * math.sqrt(dependence)
    once = np.unique(unrounded.values, return_index=True)[1]
    unrounded, codes = unrounded[once], codes[once]
    values, coding = unrounded.values, unrounded.coding
    exact, outwards = coding(values), np.sign(values)
    directions = {"away from zero": outwards, "towards zero": -outwards, "up": 1, "down": -1}
    # The chance of an error in each stretch of distances, and of one beyond the last.
    tails = np.array([math.erfc((d - shift) / LIMIT / math.sqrt(2)) / 2 for d in _DISTANCES])
    chances = -np.diff(tails, append=0)
    for name, sign in directions.items():
        moved = int(np.count_nonzero((codes - exact) * sign > 0))
        if moved < _LEAST_MOVED:
            continue
        step = unrounded.deviation * sign
        expected = sum(
            chance * np.count_nonzero((coding(values + step * (far + 0.25)) - exact) * sign > 0)
            for chance, far in zip(chances, _DISTANCES, strict=True)
        )
        if moved > (limit := expected + 5 * math.sqrt(expected) + _LEAST_MOVED):
            sentence = f"Its codes are biased: {moved} of {codes.size} have moved {name}"
            return f"{sentence}; the limit is {limit:.0f}."
    return None
