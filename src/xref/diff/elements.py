"""Grades the elements of one output, a chunk at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from xref import dtypes
from xref.numerics.rounding import Array, rounded, ulp, widest
from xref.oracle import Expected
from xref.oracle.expect import CHUNK, size_of
from xref.spec.answer import Latitude

_FEW = 4096
_COUNTABLE = ("float16", "bfloat16", "float32", "float64")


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
    """Sets aside every element that is plainly right. Equal bits yield nothing."""
    wanted = expected.array.reshape(-1)
    given = actual.reshape(-1) if actual.flags.c_contiguous else actual.flat
    found: list[Scanned] = []  # bounds are dear by the call, so scattered suspects go together
    for start in range(0, wanted.size, CHUNK):
        want, got = wanted[start : start + CHUNK], given[start : start + CHUNK]
        if _have_equal_bits(want, got):
            continue
        counted = want.size > _FEW and want.dtype == got.dtype and want.dtype.name in _COUNTABLE
        ulps, suspect = (_by_counting if counted else _by_measuring)(expected, want, got)
        if expected.open_elements is not None:
            fixed = ~expected.open_elements.reshape(-1)[start : start + CHUNK]
            ulps, suspect = np.where(fixed, ulps, 0), suspect & fixed
        positions = np.flatnonzero(suspect)
        found.append(Scanned(float(ulps.max()), positions + start, got[positions]))
        if sum(part.suspects.size for part in found) >= _FEW or len(found) == 512:
            yield _joined(found)
            found = []
    if found:
        yield _joined(found)


def _joined(parts: Sequence[Scanned]) -> Scanned:
    if len(parts) == 1:
        return parts[0]
    suspects, values = zip(*((part.suspects, part.values) for part in parts), strict=True)
    return Scanned(max(p.max_ulp for p in parts), np.concatenate(suspects), np.concatenate(values))


def _have_equal_bits(want: Array, got: Array) -> bool:
    if want.dtype != got.dtype:
        return False
    if want.size < CHUNK:
        return want.tobytes() == got.tobytes()
    return not (want.view(np.uint64) != got.view(np.uint64)).any()


def _by_measuring(expected: Expected, want: Array, got: Array) -> tuple[Array, Array]:
    """How many ULP each element is off, and whether it needs its bounds to be judged."""
    ulps = ulps_apart(want, got)
    suspect = ulps > expected.free_ulps
    if expected.signed_zero and want.dtype.name in dtypes.INEXACT:
        suspect |= _zeros_of_other_sign(want, got).any(axis=1)
    return ulps, suspect


def _by_counting(expected: Expected, want: Array, got: Array) -> tuple[Array, Array]:
    """The same. Under one sign and one finite exponent, bit patterns lie 1 ULP apart."""
    form = dtypes.format_of(want.dtype.name)
    unit = 1 << (form.precision - 1)
    exponent = (1 << (form.bits - 1)) - unit
    ours, theirs = want.view(f"uint{form.bits}"), got.view(f"uint{form.bits}")
    apart = np.flatnonzero(((ours ^ theirs) >= unit) | (ours & exponent == exponent))
    ulps = np.abs((ours - theirs).view(f"int{form.bits}"))
    suspect = ulps > expected.free_ulps
    if apart.size:
        ulps = ulps.astype(np.float64)
        ulps[apart], suspect[apart] = _by_measuring(expected, want[apart], got[apart])
    return ulps, suspect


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
