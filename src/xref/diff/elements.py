"""Grades the elements of one output, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from xref import dtypes
from xref.numerics.rounding import Array, rounded, ulp, widest
from xref.oracle import Expected
from xref.oracle.expect import CHUNK, size_of
from xref.spec.answer import Latitude
from xref.wire import dtype_of

_FEW = 4096
_NONE = np.zeros(0, np.intp)
_COUNTABLE = ("float16", "bfloat16", "float32", "float64")
_BIT_PATTERNS = {n: (np.dtype(f"uint{n}"), np.dtype(f"int{n}")) for n in (16, 32, 64)}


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
    is_countable = wanted.dtype == actual.dtype and dtype_of(wanted) in _COUNTABLE
    # Measuring and bounds are dear by the call, so scattered elements go together.
    max_ulp, suspects, unmeasured, count = 0.0, [_NONE], [], 0
    for start in range(0, wanted.size, CHUNK):
        want, got = wanted[start : start + CHUNK], given[start : start + CHUNK]
        if _have_equal_bits(want, got):
            continue
        if expected.open_elements is not None:
            most, far = 0.0, _NONE
            rest = np.flatnonzero(~expected.open_elements.reshape(-1)[start : start + CHUNK])
        elif is_countable:
            most, far, rest = _by_counting(expected, want, got)
        else:
            (most, far), rest = _by_measuring(expected, want, got), _NONE
        max_ulp, count = max(max_ulp, most), count + far.size + rest.size
        suspects += [far + start] if far.size else []
        unmeasured += [rest + start] if rest.size else []
        if count >= _FEW:
            yield _scanned(expected, given, max_ulp, suspects, unmeasured)
            max_ulp, suspects, unmeasured, count = 0.0, [_NONE], [], 0
    if count or max_ulp:
        yield _scanned(expected, given, max_ulp, suspects, unmeasured)


def _scanned(
    expected: Expected, given: Any, max_ulp: float, suspects: list[Array], unmeasured: list[Array]
) -> Scanned:
    positions = np.concatenate(suspects)
    if unmeasured:
        rest = np.concatenate(unmeasured)
        most, far = _by_measuring(expected, expected.array.reshape(-1)[rest], given[rest])
        max_ulp, positions = max(max_ulp, most), np.sort(np.concatenate([positions, rest[far]]))
    return Scanned(max_ulp, positions, given[positions])


def _have_equal_bits(want: Array, got: Array) -> bool:
    if want.dtype != got.dtype:
        return False
    if want.size < CHUNK:
        return want.tobytes() == got.tobytes()
    return not (want.view(np.uint64) != got.view(np.uint64)).any()


def _by_measuring(expected: Expected, want: Array, got: Array) -> tuple[float, Array]:
    """The largest error in ULP, and the positions that need their bounds to be judged."""
    ulps = ulps_apart(want, got)
    suspect = ulps > expected.free_ulps
    if expected.signed_zero and dtype_of(want) in dtypes.INEXACT:
        suspect |= _zeros_of_other_sign(want, got).any(axis=1)
    return float(ulps.max(initial=0)), suspect.nonzero()[0]


def _by_counting(expected: Expected, want: Array, got: Array) -> tuple[float, Array, Array]:
    """The same, and the positions that it leaves to be measured.

    Under one sign and one finite exponent, bit patterns lie 1 ULP apart.
    """
    form = dtypes.format_of(dtype_of(want))
    unsigned, signed = _BIT_PATTERNS[form.bits]
    unit = 1 << (form.precision - 1)
    exponent = (1 << (form.bits - 1)) - unit
    ours, theirs = want.view(unsigned), got.view(unsigned)
    scratch = ours ^ theirs
    is_apart = scratch >= unit
    if np.bitwise_and(ours, exponent, out=scratch).max() == exponent:
        is_apart |= scratch == exponent
    apart = is_apart.nonzero()[0]
    ulps = np.subtract(ours, theirs, out=scratch).view(signed)
    ulps[apart] = 0
    most = float(np.abs(ulps, out=ulps).max())
    suspects = (ulps > expected.free_ulps).nonzero()[0] if most > expected.free_ulps else _NONE
    return most, suspects, apart


def grade(expected: Expected, positions: Array, values: Array) -> Graded:
    detail = expected.detail(positions)
    wanted = expected.array.reshape(-1)[positions]
    dtype = dtype_of(wanted)
    want, got, exact = parts(wanted), parts(values), parts(detail.exact)

    def has(flag: Latitude) -> Array:
        return np.asarray(detail.latitude & np.uint8(flag) != 0)

    lost_sign = np.zeros(want.shape, bool)
    if dtype in dtypes.INEXACT:
        any_sign = has(Latitude.ANY_SIGN)
        got = np.where(any_sign, np.copysign(got, want), got)
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        if expected.signed_zero:
            lost_sign = _zeros_of_other_sign(wanted, values) & ~any_sign
    else:
        same = (wanted == values)[:, None]

    def within(bound: Array) -> Array:
        low, high = exact - bound[:, None], exact + bound[:, None]
        if dtype in dtypes.INEXACT:
            low, high = rounded(low, dtype), rounded(high, dtype)
        near = (got >= low) & (got <= high) & np.isfinite(exact) & (bound[:, None] > 0)
        return np.asarray((same | near) & ~lost_sign)

    is_right, error = within(detail.tight) | has(Latitude.OPEN), _distance(wanted, values)
    if is_right.all():
        return Graded(np.zeros(len(positions), np.int64), error, detail.tight)
    nonfinite = ~np.isfinite(got).all(axis=1, keepdims=True)
    excused = has(Latitude.CUSTOMARY) | (has(Latitude.LIMIT) & nonfinite)
    grades = np.select(
        [is_right, within(detail.loose), excused],
        [Grade.OK, Grade.IMPRECISE, Grade.DIFFERS],
        Grade.WRONG,
    )
    return Graded(grades.max(axis=1), error, detail.tight)


def parts(array: Array) -> Array:
    """A flat array in float64, with a column for each of the real and imaginary parts."""
    wide = np.ascontiguousarray(widest(array))
    return wide.view(np.float64).reshape(-1, 2 if wide.dtype.kind == "c" else 1)


def _distance(wanted: Array, values: Array) -> Array:
    if dtype_of(wanted) not in dtypes.INEXACT:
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
    if dtype_of(wanted) not in dtypes.INEXACT:
        return distance
    wide = widest(wanted)
    return np.asarray(
        distance / ulp(size_of(wide) if wide.dtype.kind == "c" else wide, dtype_of(wanted))
    )


def _zeros_of_other_sign(wanted: Array, values: Array) -> Array:
    want, got = parts(wanted), parts(values)
    return np.asarray((want == 0) & (got == 0) & (np.signbit(want) != np.signbit(got)))
