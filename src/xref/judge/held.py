"""Examines a large elementwise output whose exact answer is held whole.

Comparing a region then takes far less than the evaluation that grades its few suspect elements,
so those of many regions are graded together.
"""

from collections.abc import Callable

import numpy as np

from xref.base.arrays import Array
from xref.judge.elements import Grade, grade, scan
from xref.judge.regions import ExaminedRegion, far_ulps, is_tested_together, worsts_at
from xref.judge.statistics import worst_limit
from xref.oracle import ExpectedOutput, Piece
from xref.oracle.piece import at
from xref.oracle.tiles import Region, shape_of, whole

# Regions to a batch, and suspects to a region: together no more than a tile has elements.
_BATCH, _FEW = 256, 256


def examine_held(
    expected: ExpectedOutput, actual: Array, alone: Callable[[Region], ExaminedRegion]
) -> list[ExaminedRegion]:
    """`alone` examines a region that needs more than that."""
    piece, examined = expected.hold(), []
    needs_tests, far = is_tested_together(piece), far_ulps(piece)
    for start in range(0, len(expected.regions), _BATCH):
        suspects = {}
        for region in expected.regions[start : start + _BATCH]:
            max_ulp, positions = scan(piece, actual, region)
            if positions.size > _FEW or (needs_tests and (max_ulp or positions.size)):
                examined.append(alone(region))
                continue
            found = ExaminedRegion(region, max_ulp)
            examined.append(found)
            if positions.size:
                suspects[found] = positions
        if suspects:
            _grade_together(piece, actual, suspects)
    for number, found in enumerate(examined):
        # An error as large as the answer must be measured, unless it is wrong anyway.
        if found.max_ulp >= far and not (found.norms or found.wrong is not None):
            examined[number] = alone(found.region)
    if max(found.rank for found in examined)[0] is Grade.IMPRECISE:  # only then is this asked for
        for found in examined:
            differ = piece.array[found.region] != actual[found.region]
            found.unrounded = int(np.count_nonzero(differ)) if found.max_ulp else found.unrounded
    return examined


def _grade_together(piece: Piece, actual: Array, suspects: dict[ExaminedRegion, Array]) -> None:
    """`suspects` are flat positions in their regions."""
    places = np.concatenate([_in_whole(f.region, own, actual.shape) for f, own in suspects.items()])
    graded = grade(piece, places, at(actual, places), worst_limit(actual.size))
    excess, shares = graded.excess, graded.shares
    ordering, start, worst_of = np.nan_to_num(excess), 0, {}
    for found, positions in suspects.items():
        own = slice(start, start + positions.size)
        grades, start = graded.grades[own], own.stop
        found.bound_share = float(shares[own].max())
        found.count(positions, grades)
        if severity := Grade(grades.max()):
            best = own.start + int(np.where(grades == severity, ordering[own], -1).argmax())
            found.rank, worst_of[found] = (severity, float(excess[best])), best
    if chosen := list(worst_of.values()):
        worsts = worsts_at(piece, whole(actual.shape), actual, places[chosen], graded.bound[chosen])
        for found, worst in zip(worst_of, worsts, strict=True):
            found.worst = worst


def _in_whole(region: Region, positions: Array, shape: tuple[int, ...]) -> Array:
    local = np.unravel_index(positions, shape_of(region))
    index = [n + part.start for n, part in zip(local, region, strict=True)]
    return np.asarray(np.ravel_multi_index(index, shape))
