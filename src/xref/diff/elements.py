"""Grades the elements of one output, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from xref import dtypes
from xref.numerics.rounding import Array, rounded, ulp, widest
from xref.oracle import Expected
from xref.oracle.expect import CHUNK, size_of
from xref.spec.answer import Latitude


class Grade(IntEnum):
    OK = 0
    IMPRECISE = 1
    DIFFERS = 2
    WRONG = 3


@dataclass(frozen=True)
class Graded:
    grades: Array
    error: Array  # infinite where the class is not the expected one
    bound: Array  # the tight one


@dataclass(frozen=True)
class Scanned:
    max_ulp: float
    suspects: Array  # flat positions that need their bounds to be judged
    values: Array  # the answer's, at those positions


def scan(expected: Expected, actual: Array) -> Iterator[Scanned]:
    """Sets aside every element that is plainly right. Chunks of equal bits yield nothing."""
    wanted = expected.array.reshape(-1)
    given = actual.reshape(-1) if actual.flags.c_contiguous else actual.flat
    for start in range(0, wanted.size, CHUNK):
        want, got = wanted[start : start + CHUNK], given[start : start + CHUNK]
        if want.dtype == got.dtype and want.tobytes() == got.tobytes():
            continue
        ulps = ulps_apart(want, got)
        suspect = ulps > expected.free_ulps
        if expected.signed_zero and want.dtype.name in dtypes.INEXACT:
            suspect |= _zeros_of_other_sign(want, got).any(axis=1)
        if expected.open_elements is not None:
            fixed = ~expected.open_elements.reshape(-1)[start : start + CHUNK]
            ulps, suspect = np.where(fixed, ulps, 0), suspect & fixed
        positions = np.flatnonzero(suspect)
        yield Scanned(float(ulps.max()), positions + start, got[positions])


def grade(expected: Expected, positions: Array, values: Array) -> Graded:
    detail = expected.detail(positions)
    wanted = expected.array.reshape(-1)[positions]
    dtype = wanted.dtype.name
    want, got, exact = parts(wanted), parts(values), parts(detail.exact)

    def has(flag: Latitude) -> Array:
        return np.asarray(detail.latitude & np.uint8(flag) != 0)

    if dtype in dtypes.INEXACT:
        got = np.where(has(Latitude.ANY_SIGN), np.copysign(got, want), got)
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        lost_sign = _zeros_of_other_sign(wanted, values) & ~has(Latitude.ANY_SIGN)
        lost_sign &= expected.signed_zero
    else:
        same, lost_sign = (wanted == values)[:, None], np.zeros(want.shape, bool)

    def within(bound: Array) -> Array:
        low, high = exact - bound[:, None], exact + bound[:, None]
        if dtype in dtypes.INEXACT:
            low, high = rounded(low, dtype), rounded(high, dtype)
        near = (got >= low) & (got <= high) & np.isfinite(exact) & (bound[:, None] > 0)
        return np.asarray((same | near) & ~lost_sign)

    nonfinite = ~np.isfinite(got).all(axis=1, keepdims=True)
    excused = has(Latitude.CUSTOMARY) | (has(Latitude.LIMIT) & nonfinite)
    grades = np.select(
        [within(detail.tight) | has(Latitude.OPEN), within(detail.loose), excused],
        [Grade.OK, Grade.IMPRECISE, Grade.DIFFERS],
        Grade.WRONG,
    )
    return Graded(grades.max(axis=1), _distance(wanted, values), detail.tight)


def parts(array: Array) -> Array:
    """A flat array in float64, with a column for each of the real and imaginary parts."""
    wide = np.ascontiguousarray(widest(array))
    return wide.view(np.float64).reshape(-1, 2 if wide.dtype.kind == "c" else 1)


def _distance(wanted: Array, values: Array) -> Array:
    if wanted.dtype.name not in dtypes.INEXACT:
        different = np.flatnonzero(wanted != values)
        distance = np.zeros(wanted.shape)  # float64 cannot tell large integers apart
        distance[different] = abs(
            wanted[different].astype(object) - values[different].astype(object)
        )
        return distance
    want, got = parts(wanted), parts(values)
    distance = np.abs(got - want)
    if not np.isfinite(distance).all():
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        distance = np.where(same, 0, np.where(np.isnan(distance), np.inf, distance))
    return np.asarray(distance.max(axis=1))


def ulps_apart(wanted: Array, values: Array) -> Array:
    distance = _distance(wanted, values)
    if wanted.dtype.name not in dtypes.INEXACT:
        return distance
    wide = widest(wanted)
    return np.asarray(
        distance / ulp(size_of(wide) if wide.dtype.kind == "c" else wide, wanted.dtype.name)
    )


def _zeros_of_other_sign(wanted: Array, values: Array) -> Array:
    want, got = parts(wanted), parts(values)
    return np.asarray((want == 0) & (got == 0) & (np.signbit(want) != np.signbit(got)))
