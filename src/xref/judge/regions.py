"""Examines an answer in one region of an output: each element, and the sums that tests need."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.judge.elements import Grade, Grading, distance, grade, scan
from xref.judge.errors import BOUNDLESS, RegionErrors, norm
from xref.judge.statistics import LIMIT, Moments, Spread, sums_along, worst_limit
from xref.numerics.arrays import dot_along
from xref.numerics.rounding import ulp, widest
from xref.oracle import ExpectedOutput, Piece, Tracks
from xref.oracle.evaluate import BOTH, NEITHER, VARIANCE
from xref.oracle.piece import at
from xref.oracle.tiles import Region, shape_of
from xref.records.literals import scalars_of
from xref.records.result import Worst
from xref.spec.accuracy import ACCUMULATED

# Regrades the elements that a convention predicts, and gives the convention for each.
Explain: TypeAlias = Callable[[Piece, Region, Array, Array, Array], Array]

# A narrow answer within this share of the exact one, before its last rounding, needs no model.
_NEGLIGIBLE = 16 * 2.0**-24
_FEW = 256
# It takes this many elements before their distance from zeros says anything.
EVIDENCE = 16
# In deviations. Where errors lie is not to be decided by how far off a wrong element is.
_FAR = 100


@dataclass(eq=False)
class ExaminedRegion:
    region: Region
    max_ulp: float = 0.0
    bound_share: float = 0.0
    counts: Array = field(default_factory=lambda: np.zeros(len(Grade), np.int64))
    unrounded: int = 0  # the elements that are not correctly rounded, if they were tested
    worst: Worst | None = None
    # That element's grade, and its error: in deviations if the model judges it, else in bounds.
    rank: tuple[Grade, float] = (Grade.OK, 0.0)
    explanation: Any = None  # the convention that predicts it
    needs: Tracks = NEITHER
    moments: Moments = field(default_factory=Moments)
    spread: Spread | None = None
    norms: tuple[float, float] | None = None  # of the error and of the answer, where it is fixed
    row_distance: float = 0.0  # the largest quotient of those norms in a row that is not small
    wrong: Array | None = None  # the mask of the wrong elements, packed into bits

    def count(self, positions: Array, grades: Array) -> None:
        self.counts += np.bincount(grades, minlength=len(Grade))
        if self.counts[Grade.WRONG]:
            mask = np.zeros(math.prod(shape_of(self.region)), bool)
            mask[positions[grades == Grade.WRONG]] = True
            self.wrong = np.packbits(mask)

    def wrong_elements(self) -> Array:
        shape = shape_of(self.region)
        if self.wrong is None:
            return np.zeros(shape, bool)
        return np.unpackbits(self.wrong, count=math.prod(shape)).view(bool).reshape(shape)


def is_judged_by_model(piece: Piece) -> bool:
    """Otherwise each element has a limit of its own, in ULP."""
    is_float = dtype_of(piece.array) in dtypes.INEXACT and not piece.stored.codes
    return piece.rule.is_modelled and not piece.part and is_float


def is_tested_together(piece: Piece) -> bool:
    """Whether such elements must also pass the tests of many, as limits in ULP are coarse."""
    if piece.stored.codes or not _is_narrow(piece):
        return False
    return bool(piece.rule.is_modelled or piece.rule.ulps(dtype_of(piece.array)))


def far_ulps(piece: Piece) -> float:
    """An answer's error can near its size only if some element is off by so many ULP."""
    dtype = dtype_of(piece.array)
    if piece.stored.codes:
        return 2
    return 1 / (8 * dtypes.format_of(dtype).roundoff) if dtype in dtypes.INEXACT else math.inf


def _is_narrow(piece: Piece) -> bool:
    dtype = dtype_of(piece.array)
    return dtype in dtypes.INEXACT and dtypes.format_of(dtype).bits < 32


def examine(
    expected: ExpectedOutput,
    region: Region,
    actual: Array,
    tracks: Tracks,
    *,
    may_be_ok: bool = True,
    explain: Explain | None = None,
) -> ExaminedRegion:
    """`tracks` are those that will probably be needed. Unless the answer `may_be_ok`, no bound is
    worked out to tell its ok elements from its imprecise ones."""
    found, got = ExaminedRegion(region), np.asarray(actual[region], order="C")
    piece, limit = expected.piece(region, tracks), worst_limit(expected.size)

    def having(needed: Tracks) -> Piece:
        found.needs |= needed
        return piece if piece.stored.tracks.covers(needed) else expected.piece(region, found.needs)

    if not (may_be_ok or explain) and is_judged_by_model(piece) and _is_mostly_off(piece, got):
        piece = having(VARIANCE)
        if _examined_in_bulk(found, piece, got, expected.size):
            return found
    found.max_ulp, positions = scan(piece, got)
    if not (found.max_ulp or positions.size):
        return found
    errors, bounds = None, None
    if by_model := is_judged_by_model(piece):
        if _is_narrow(piece) and _is_within(piece, positions, got, lambda x: abs(x) * _NEGLIGIBLE):
            return found
        piece = having(VARIANCE)
        errors, found.unrounded = RegionErrors(piece, got), positions.size
        if may_be_ok and not _is_within_least_bound(piece, positions, got):
            piece = having(BOTH)
            grades = _by_bounds(piece, got, errors, positions, limit, found)
        else:
            positions, grades = _by_deviations(piece, got, errors, positions, limit, found)
            found.counts[Grade.IMPRECISE] = 0 if may_be_ok else found.unrounded - positions.size
    else:
        is_tested = is_tested_together(piece)
        piece = having(BOTH) if is_tested or not piece.part else piece
        errors = RegionErrors(piece, got) if is_tested else None
        found.unrounded = int(np.count_nonzero(piece.array != got))
        grades, excess, bounds = _one_by_one(piece, got, positions, limit, found)
    explained_by = None
    if explain and grades.any():
        explained_by = explain(piece, region, positions, at(got, positions), grades)
    found.count(positions, grades)
    if errors or (found.max_ulp >= far_ulps(piece) and not found.counts[Grade.WRONG]):
        measured = errors or RegionErrors(piece, got)
        measured.settle(positions, grades, is_lenient=not by_model)
        _note_norms(found, measured, by_rows=by_model)
    if errors:
        _add_up(found, errors, piece, expected.size)
    if grades.any():
        severity = Grade(grades.max())
        if errors and by_model:
            excess = np.sqrt(errors.squares[positions])
        best = int(np.argmax(np.where(grades == severity, np.nan_to_num(excess), -1)))
        found.explanation = None if explained_by is None else explained_by[best]
        rank, tight = (severity, float(excess[best])), None if bounds is None else bounds[best]
        _note_worst(found, piece, got, int(positions[best]), rank, errors, tight)
    elif errors and errors.largest:  # a test of many elements may yet fail
        rank = Grade.IMPRECISE if found.counts[Grade.IMPRECISE] else Grade.OK, errors.largest**0.5
        _note_worst(found, piece, got, int(errors.squares.argmax()), rank, errors)
    return found


def _is_mostly_off(piece: Piece, got: Array) -> bool:
    sample = slice(None, None, got.size // _FEW + 1)
    return bool(np.mean(piece.array.flat[sample] != got.flat[sample]) > 1 / 16)


def _examined_in_bulk(found: ExaminedRegion, piece: Piece, got: Array, size: int) -> bool:
    """The same by whole arrays and no positions, which serves if all elements are plain numbers."""
    errors, dtype = RegionErrors(piece, got), dtype_of(got)
    if errors.special() is not None or errors.largest >= BOUNDLESS**2 or got.dtype.kind == "c":
        return False
    is_wrong = errors.squares > worst_limit(size) ** 2
    found.unrounded, wrong = (int(np.count_nonzero(x)) for x in (errors.error != 0, is_wrong))
    found.counts[[Grade.IMPRECISE, Grade.WRONG]] = found.unrounded - wrong, wrong
    found.wrong = np.packbits(is_wrong) if wrong else None
    ulps = ulp(errors.want, dtype)
    np.divide(errors.error, ulps, out=ulps)
    found.max_ulp = float(max(ulps.max(), -ulps.min()))
    rank = Grade.WRONG if wrong else Grade.IMPRECISE, errors.largest**0.5
    _note_worst(found, piece, got, int(errors.squares.argmax()), rank, errors)
    if wrong:  # no further test is needed, but only where the errors lie
        found.moments = Moments(got.size, zz=float(np.vdot(errors.z, errors.z)))
        squares = np.minimum(errors.squares, _FAR**2, out=errors.squares).reshape(got.shape)
        found.spread = Spread((), sums_along(squares)) if got.ndim else None
    else:
        _note_norms(found, errors, by_rows=True)
        _add_up(found, errors, piece, size)
    return True


def _is_within(piece: Piece, positions: Array, got: Array, bound: Callable[[Array], Any]) -> bool:
    """Whether the answer is the rounding of numbers that near to the exact ones."""
    if positions.size > _FEW + got.size // 8 or piece.stored.latitude is not None:
        return False
    exact, given = (widest(at(array, positions)) for array in (piece.unrounded, got))
    return bool(_rounds_to(given, exact, bound(exact), dtype_of(got)).all() and given.all())


def _is_within_least_bound(piece: Piece, positions: Array, got: Array) -> bool:
    """A sum's deviation in a narrow dtype is at most one of its roundoffs of the terms' sizes, so
    it tells a part of the bound, which would take another product to work out."""
    stored, form = piece.stored, dtypes.format_of(dtype_of(got))
    if piece.rule is not ACCUMULATED or form.bits >= 32 or stored.deviation is None:
        return False
    if stored.tracks.bound and got.size <= 16 * _FEW:
        return False
    share = min(2 * math.sqrt(stored.trace.longest_sum) * 2.0**-24 / form.roundoff, 1 / 16)
    deviation = stored.deviation
    return _is_within(piece, positions, got, lambda _: at(deviation, positions) * share)


def _rounds_to(given: Array, exact: Array, bound: Array, dtype: str) -> Array:
    gap = ulp(np.minimum(np.abs(given), np.abs(exact)), dtype)
    return np.asarray((np.abs(given - exact) - bound <= gap / 2) & (bound > 0))


def _one_by_one(
    piece: Piece, got: Array, positions: Array, limit: float, found: ExaminedRegion
) -> tuple[Array, Array, Array]:
    """The grades of some elements, their errors against their tight bounds, and those bounds."""
    if not positions.size:
        return np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
    graded = grade(piece, positions, at(got, positions), limit)
    found.bound_share = float(graded.shares.max())
    return graded.grades, graded.excess, graded.bound


def _by_bounds(
    piece: Piece,
    got: Array,
    errors: RegionErrors,
    positions: Array,
    limit: float,
    found: ExaminedRegion,
) -> Array:
    special = errors.special()
    if positions.size <= _FEW or piece.signed_zero or got.dtype.kind == "c" or special is not None:
        grades = _one_by_one(piece, got, positions, limit, found)[0]
    else:
        elements, given = piece.elements(positions), widest(at(got, positions))
        is_ok = _rounds_to(given, elements.exact, elements.tight, dtype_of(got))
        grades = np.where(is_ok, Grade.OK, Grade.IMPRECISE)
        shares = Grading(grades, np.abs(errors.error[positions]), elements.tight).shares
        found.bound_share = float(shares.max())
    # The bound is a worst case, and so admits in a long sum what no sound kernel gives.
    is_plain = True if special is None else ~special[positions]
    grades[(errors.squares[positions] > limit * limit) & is_plain] = Grade.WRONG
    return grades


def _by_deviations(
    piece: Piece,
    got: Array,
    errors: RegionErrors,
    positions: Array,
    limit: float,
    found: ExaminedRegion,
) -> tuple[Array, Array]:
    """The positions and grades of the elements that may be worse than imprecise."""
    special = errors.special()
    if special is None:
        beyond = (
            np.flatnonzero(errors.squares > limit * limit)
            if errors.largest > limit * limit
            else positions[:0]
        )
        return beyond, np.full(beyond.size, Grade.WRONG, np.int64)
    positions = positions[(special | (errors.squares > limit * limit))[positions]]
    grades, is_special = np.full(positions.size, Grade.WRONG, np.int64), special[positions]
    grades[is_special] = _one_by_one(piece, got, positions[is_special], limit, found)[0]
    return positions, grades


def _note_norms(found: ExaminedRegion, errors: RegionErrors, *, by_rows: bool) -> None:
    found.norms = norm(errors.error), norm(errors.want)
    shape = shape_of(found.region)
    if by_rows and len(shape) > 1 and shape[-1] >= EVIDENCE and found.norms[1]:
        rows = (x.reshape(-1, shape[-1]) for x in (errors.error, errors.want))
        error, size = (dot_along(x.conj(), x).real for x in rows)
        # In a small row the error may be as large as the answer, and yet do no harm.
        found.row_distance = math.sqrt(
            np.nan_to_num(error / size, posinf=0)[4 * size > size.mean()].max(initial=0)
        )


def _add_up(found: ExaminedRegion, errors: RegionErrors, piece: Piece, size: int) -> None:
    found.moments = Moments.of(errors.z, errors.want / errors.deviation)
    if piece.array.ndim and errors.largest > LIMIT**2:
        squares = (
            np.minimum(errors.squares, _FAR**2) if errors.largest > _FAR**2 else errors.squares
        )
        origin, dtype = [part.start for part in found.region], dtype_of(piece.array)
        found.spread = Spread.of(
            squares.reshape(piece.array.shape), piece.unrounded, dtype, origin, size
        )


def _note_worst(
    found: ExaminedRegion,
    piece: Piece,
    got: Array,
    position: int,
    rank: tuple[Grade, float],
    errors: RegionErrors | None,
    tight: float | None = None,
) -> None:
    where = np.array([position])
    bounds = piece.elements(where).tight if tight is None else np.array([tight])
    (worst,) = worsts_at(piece, found.region, got, where, bounds)
    is_beyond_bound = rank[0] is Grade.IMPRECISE and 0 < worst.bound < worst.error
    if errors and is_judged_by_model(piece) and not is_beyond_bound:
        worst = replace(worst, bound=float(np.nan_to_num(errors.deviation[position], posinf=0)))
    found.rank, found.worst = rank, worst


def worsts_at(
    piece: Piece, region: Region, got: Array, positions: Array, bounds: Array
) -> Iterator[Worst]:
    """The records of some elements of a piece, which lies in that region."""
    want, given = at(piece.array, positions), at(got, positions)
    operands = {name: scalars_of(x) for name, x in piece.operands(positions).items()}
    columns = scalars_of(want), scalars_of(given), distance(want, given).tolist()
    for n, (expected, actual, error) in enumerate(zip(*columns, strict=True)):
        local = np.unravel_index(positions[n], got.shape)
        index = tuple(int(i) + part.start for i, part in zip(local, region, strict=True))
        inputs = {name: values[n] for name, values in operands.items()}
        yield Worst(0, index, inputs, expected, actual, error, float(bounds[n]))
