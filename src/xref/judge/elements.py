"""Grades the elements of one region of an output."""

from dataclasses import dataclass
from enum import IntEnum
from types import EllipsisType

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.judge.codes import are_right
from xref.numerics.rounding import rounded, ulp, widest
from xref.oracle import Piece
from xref.oracle.piece import at, size_of
from xref.oracle.tiles import Region
from xref.spec.answer import Latitude

_NONE = np.zeros(0, np.intp)
_COUNTABLE = ("float16", "bfloat16", "float32", "float64")
_BIT_PATTERNS = {n: (np.dtype(f"uint{n}"), np.dtype(f"int{n}")) for n in (16, 32, 64)}


class Grade(IntEnum):
    OK = 0
    IMPRECISE = 1
    DIFFERS = 2
    WRONG = 3


@dataclass(frozen=True)
class Grading:
    grades: Array
    error: Array  # infinite where the class is not the expected one
    bound: Array  # the tight one

    @property
    def excess(self) -> Array:
        """The errors in bounds, where there is one."""
        return np.where(self.bound > 0, self.error / self.bound, self.error)

    @property
    def shares(self) -> Array:
        """The same, but 0 where there is no bound or no finite error."""
        return np.nan_to_num(self.error / self.bound, posinf=0)


def scan(piece: Piece, actual: Array, part: Region | EllipsisType = ...) -> tuple[float, Array]:
    """The largest error in ULP, and the flat positions of the elements that are not plainly ok."""
    want, got = piece.array[part].ravel(), actual[part].ravel()
    if want.dtype == got.dtype and _have_equal_bits(want, got):
        return 0.0, _NONE
    dtype = dtype_of(want)
    free = piece.rule.free_ulps(dtype) if dtype in dtypes.INEXACT else 0
    if (is_open := piece.open_elements) is not None and is_open[part].any():
        most, suspects, rest = 0.0, _NONE, np.flatnonzero(~is_open[part])
    elif want.dtype == got.dtype and dtype in _COUNTABLE:
        most, suspects, rest = _by_counting(free, want, got)
    else:
        return _by_measuring(free, piece.signed_zero, want, got)
    if not rest.size:
        return most, suspects
    further, far = _by_measuring(free, piece.signed_zero, want[rest], got[rest])
    return max(most, further), np.sort(np.concatenate([suspects, rest[far]]), kind="stable")


def _have_equal_bits(want: Array, got: Array) -> bool:
    if want.nbytes % 8 or want.size < 4096:
        return want.tobytes() == got.tobytes()
    return not (want.view(np.uint64) != got.view(np.uint64)).any()


def _by_measuring(free: int, signed_zero: bool, want: Array, got: Array) -> tuple[float, Array]:
    """The largest error in ULP, and the positions that need their bounds to be judged."""
    ulps = ulps_apart(want, got)
    suspect = ulps > free
    if signed_zero and dtype_of(want) in dtypes.INEXACT:
        suspect |= _zeros_of_other_sign(want, got).any(axis=1)
    return float(ulps.max(initial=0)), suspect.nonzero()[0]


def _by_counting(free: int, want: Array, got: Array) -> tuple[float, Array, Array]:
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
    suspects = (ulps > free).nonzero()[0] if most > free else _NONE
    return most, suspects, apart


def grade(expected: Piece, positions: Array, values: Array, limit: float) -> Grading:
    """`limit` is the number of deviations that an imprecise element may be off by."""
    elements = expected.elements(positions)
    wanted = at(expected.array, positions)
    dtype = dtype_of(wanted)
    want, got, exact = parts(wanted), parts(values), parts(elements.exact)

    def has(flag: Latitude) -> Array:
        return np.asarray(elements.latitude & np.uint8(flag) != 0)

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

    is_tight, is_loose = within(elements.tight), None
    if codes := expected.stored.codes:
        is_tight, is_loose = (
            same | x[:, None] for x in are_right(codes.at(positions), got[:, 0], limit)
        )
    is_right, error = is_tight | has(Latitude.OPEN), distance(wanted, values)
    if is_right.all():
        return Grading(np.zeros(len(positions), np.int64), error, elements.tight)
    nonfinite = ~np.isfinite(got).all(axis=1, keepdims=True)
    excused = has(Latitude.CUSTOMARY) | (has(Latitude.LIMIT) & nonfinite)
    grades = np.select(
        [is_right, within(elements.loose(limit)) if is_loose is None else is_loose, excused],
        [Grade.OK, Grade.IMPRECISE, Grade.DIFFERS],
        Grade.WRONG,
    )
    return Grading(grades.max(axis=1), error, elements.tight)


def parts(array: Array) -> Array:
    """A flat array in float64, with a column for each of the real and imaginary parts."""
    wide = np.ascontiguousarray(widest(array))
    return wide.view(np.float64).reshape(-1, 2 if wide.dtype.kind == "c" else 1)


def distance(wanted: Array, values: Array) -> Array:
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
    apart = distance(wanted, values)
    if dtype_of(wanted) not in dtypes.INEXACT:
        return apart
    wide = widest(wanted)
    return np.asarray(
        apart / ulp(size_of(wide) if wide.dtype.kind == "c" else wide, dtype_of(wanted))
    )


def _zeros_of_other_sign(wanted: Array, values: Array) -> Array:
    want, got = parts(wanted), parts(values)
    return np.asarray((want == 0) & (got == 0) & (np.signbit(want) != np.signbit(got)))
