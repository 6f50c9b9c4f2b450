"""The verdict on an answer: its form first, then each element's class, then its error."""

import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.judge.conventions import Alternative, alternatives, alternatives_by_rank, with_options
from xref.judge.elements import Grade, distance, grade, scan
from xref.judge.outputs import Survey
from xref.judge.regions import EVIDENCE, examine, is_judged_by_model
from xref.judge.statistics import worst_limit
from xref.judge.verdicts import STATUSES, Judgement, explained, judgement_of, of_kind
from xref.numerics.rounding import flush_subnormals, widest
from xref.oracle import Expectation, ExpectedOutput, Piece, expect
from xref.oracle.evaluate import BOTH, NEITHER, VARIANCE
from xref.oracle.parallel import blas_in_one_thread
from xref.oracle.piece import at
from xref.oracle.tiles import Region, whole
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict, Worst
from xref.spec.answer import Claim

Answer: TypeAlias = Sequence[Array | None]  # None is an output that is left out


class Judge:
    """Judges any number of answers to one problem, and shares the work between them."""

    def __init__(self, expectation: Expectation) -> None:
        self.expectation = expectation
        self._in_dtype: dict[str, Judge] = {}
        self._verdicts: dict[str, Verdict] = {}

    @cached_property
    def _alternatives(self) -> list[Alternative]:
        return list(alternatives(self.expectation))

    @property
    def refusal_is_open(self) -> bool:
        """Whether the specification leaves room for refusing this problem's values."""
        return any(output.has_latitude for output in self.expectation.outputs)

    def verdict(self, answer: Answer, fingerprint: str | None = None) -> Verdict:
        """Answers with the same fingerprint are judged once."""
        if fingerprint is None:
            return self.judgement(answer).verdict
        if fingerprint not in self._verdicts:
            self._verdicts[fingerprint] = self.verdict(answer)
        return self._verdicts[fingerprint]

    def judgement(self, answer: Answer) -> Judgement:
        is_tiled = any(output.solver.is_tiled for output in self.expectation.outputs)
        with np.errstate(all="ignore"), blas_in_one_thread() if is_tiled else nullcontext():
            fault = _fault_of_form(self.expectation, answer)
            if fault is None:
                return _unless_all_flushed(self._with_its_ties(answer), answer)
            if fault.kind == Kind.OUTPUT_DTYPE and self.expectation.typing.is_open:
                return self._in_other_dtype(answer) or Judgement(fault)
            return Judgement(_by_convention(self._alternatives, answer, fault) or fault)

    def admits(self, answer: Answer) -> bool:
        """Whether nothing is wrong with an answer. This looks for no cause, and stops early."""
        with np.errstate(all="ignore"):
            return not _fault_of_form(self.expectation, answer) and _conforms(
                self.expectation, answer
            )

    def grades(self, number: int, actual: Array) -> Array:
        """The `Grade` of each element by itself, in an elementwise output of the right form."""
        expected, grades = self.expectation.outputs[number], np.zeros(actual.shape, np.uint8)
        with np.errstate(all="ignore"):
            for region in expected.regions:
                piece, got = expected.piece(region, NEITHER), np.ascontiguousarray(actual[region])
                if (positions := scan(piece, got)[1]).size:
                    values = at(got, positions)
                    own = grade(piece, positions, values, worst_limit(expected.size)).grades
                    self._explain(number, piece, region, positions, values, own)
                    grades[region].flat[positions] = own
        return grades

    def _with_its_ties(self, answer: Answer) -> Judgement:
        """An answer that is not right for the usual choice among ties may be for another."""
        judgement, problem = self._of_values(answer), self.expectation.problem
        if not problem.op.with_ties_of or judgement.verdict.status is not Status.WRONG:
            return judgement
        if (found := problem.op.with_ties_of(problem, answer)) is None:
            return judgement
        other, is_complete = found
        judgement = Judge(expect(other, self.expectation.options, lazily=True))._of_values(answer)
        if is_complete or judgement.verdict.status is not Status.WRONG:
            return judgement
        message = "Its keys have too many ties to try every choice among them."
        verdict = replace(
            judgement.verdict, status=Status.IMPRECISE, conclusive=False, message=message
        )
        return Judgement(of_kind(verdict, Kind.ILL_CONDITIONED))

    def _of_values(self, answer: Answer) -> Judgement:
        surveys = {
            number: Survey.of(expected, actual, partial(self._explain, number))
            for number, (expected, actual) in enumerate(
                zip(self.expectation.outputs, answer, strict=True)
            )
            if actual is not None and not expected.by_property
        }
        judgement = judgement_of(surveys)
        verdict = judgement.verdict
        severity = Grade(STATUSES.index(verdict.status))
        missed, claim = _worst_claim(self.expectation, answer)
        others: Iterable[Alternative] = ()
        if claim is not None and missed > severity:
            message = f"not true that {claim.text}"
            if claim.tight:
                message += f": off by {float(claim.error):.3g} against a bound of {claim.tight:.3g}"
            finite = all(np.isfinite(array).all() for array in self.expectation.problem.data())
            verdict = replace(verdict, status=STATUSES[missed], message=message, worst=None)
            judgement = Judgement(of_kind(verdict, Kind.PROPERTY if finite else Kind.NAN_HANDLING))
            others = self._alternatives if missed is Grade.WRONG else ()
        elif severity is Grade.WRONG:
            # No element has been tried against the conventions unless it was wrong by itself.
            is_untried = all(survey.severity < Grade.WRONG for survey in surveys.values())
            others = alternatives_by_rank(self.expectation)
            if is_untried and not judgement.cause:
                others = [other for other in self._alternatives if _fits_better(other, surveys)]
            verdict = replace(verdict, message=None)
        by_convention = _by_convention(others, answer, verdict)
        return Judgement(by_convention) if by_convention else judgement

    def _explain(
        self,
        number: int,
        piece: Piece,
        region: Region,
        positions: Array,
        values: Array,
        grades: Array,
    ) -> Array:
        """Regrades the elements that a convention predicts, and says which convention that is."""
        explained_by = np.full(len(positions), None, object)
        # Among a sound kernel's many roundings, one may look like a convention by chance.
        is_modelled = is_judged_by_model(piece)
        off = np.flatnonzero(grades > (Grade.IMPRECISE if is_modelled else Grade.OK))
        if not off.size:
            return explained_by
        expected, others = self.expectation.outputs[number], self._alternatives
        limit = worst_limit(expected.size)
        if piece.part:  # these elements alone are worked out again
            local = expect(piece.part(positions[off]), self.expectation.options, lazily=True)
            positions = np.cumsum(grades != Grade.OK) - 1
            number, others = expected.number, list(alternatives(local))
            expected = local.outputs[number]
            region = whole(expected.shape)
        for alternative in others:
            if alternative.flushes:  # a slight error is put down to it only if it left a zero
                chosen = off[(grades[off] != Grade.IMPRECISE) | (widest(values[off]) == 0)]
            else:
                chosen = off
            other = alternative.expectation if chosen.size else None
            if other is None or not _alike(expected, other.outputs[number:]):
                continue
            given = flush_subnormals(values[chosen]) if alternative.flushes else values[chosen]
            theirs = other.outputs[number].piece(region, NEITHER if piece.part else BOTH)
            there = grade(theirs, positions[chosen], given, limit).grades
            # Flushed inputs may fall on a tie or a kink, where no value is fixed any more.
            most = Grade.WRONG if alternative.flushes else Grade.DIFFERS
            is_predicted = there < np.minimum(grades[chosen], most)
            if is_modelled and alternative.kind != Kind.PROMOTION:  # and is no near miss of either
                ours, its = (
                    distance(at(p.array, positions[chosen]), given) for p in (piece, theirs)
                )
                is_predicted &= (its <= ours / 4) | (there == Grade.DIFFERS)
            predicted = chosen[is_predicted]
            grades[predicted], explained_by[predicted] = Grade.DIFFERS, alternative
            off = np.setdiff1d(off, predicted, assume_unique=True)
        return explained_by

    def _in_other_dtype(self, answer: Answer) -> Judgement | None:
        """The verdict where the specification leaves the result's dtype open."""
        expectation = self.expectation
        expected, actual = next(p for p in _given(expectation, answer) if not _same_dtype(*p))
        dtype, wanted = dtype_of(actual), expected.dtype.name
        if dtype not in dtypes.ALL:
            return None
        if wanted in dtypes.FLOATS and dtype not in dtypes.INEXACT:
            from_integers = expectation.typing.common not in dtypes.INEXACT
            is_truncated = from_integers and len(answer) == 1
            return Judgement(_as_integers(expected, actual)) if is_truncated else None
        if wanted in dtypes.INEXACT and (dtype in dtypes.COMPLEX) != (wanted in dtypes.COMPLEX):
            return None
        other = self._working_in(dtype)

        def output_for(number: int, given: Array | None) -> ExpectedOutput:
            """Each output is judged in its own dtype: gradients have those of their inputs."""
            if given is None or _same_dtype(expectation.outputs[number], given):
                return expectation.outputs[number]
            both_real = {dtype, dtype_of(given)} <= set(dtypes.FLOATS)
            judge = self._working_in(dtype_of(given)) if both_real else other
            return judge.expectation.outputs[number]

        outputs = [output_for(number, given) for number, given in enumerate(answer)]
        if len(outputs) > 1:
            other = Judge(replace(other.expectation, outputs=outputs))
        return None if _fault_of_form(other.expectation, answer) else other._of_values(answer)

    def _working_in(self, dtype: str) -> "Judge":
        if dtype not in self._in_dtype:
            self._in_dtype[dtype] = Judge(with_options(self.expectation, working=dtype))
        return self._in_dtype[dtype]


def _unless_all_flushed(judgement: Judgement, answer: Answer) -> Judgement:
    verdict = judgement.verdict
    if verdict.kind != Kind.SUBNORMAL_FLUSH or not verdict.worst:
        return judgement
    output = answer[verdict.worst.output]
    if output is None or output.size < EVIDENCE or output.any():
        return judgement
    message = "That leaves nothing but zeros to judge."
    return Judgement(replace(verdict, conclusive=False, message=message))


def _fits_better(alternative: Alternative, surveys: dict[int, Survey]) -> bool:
    """Whether it takes away most of the error in the region of an output that failed a test."""
    number, survey = next(pair for pair in surveys.items() if pair[1].failure)
    other, region = alternative.expectation, survey.holder(survey.focus).region
    if other is None or not _alike(survey.expected, other.outputs[number:]):
        return False
    ours, theirs = (
        examine(expected, region, survey.actual, VARIANCE, may_be_ok=False).moments.zz
        for expected in (survey.expected, other.outputs[number])
    )
    return theirs < ours / 3


def _by_convention(others: Iterable[Alternative], answer: Answer, fault: Verdict) -> Verdict | None:
    """The verdict on an answer that is right as a whole under another convention."""
    for alternative in others:
        other, given = alternative.expectation, answer
        if alternative.flushes:
            given = [None if array is None else flush_subnormals(array) for array in answer]
        if other and Judge(other).admits(given):
            return explained(fault, alternative)
    return None


def _given(expectation: Expectation, answer: Answer) -> list[tuple[ExpectedOutput, Array]]:
    pairs = zip(expectation.outputs, answer, strict=True)
    return [(expected, actual) for expected, actual in pairs if actual is not None]


def _fault_of_form(expectation: Expectation, answer: Answer) -> Verdict | None:
    def fault(kind: Kind, message: str) -> Verdict:
        return of_kind(Verdict(Status.WRONG, message=message, mismatches=0), kind)

    if len(answer) != len(expectation.outputs):
        return fault(Kind.OUTPUT_COUNT, f"{len(answer)} outputs, not {len(expectation.outputs)}")
    pairs = _given(expectation, answer)
    for expected, actual in pairs:
        if actual.shape != expected.shape:
            return fault(Kind.OUTPUT_SHAPE, f"shape {actual.shape}, not {expected.shape}")
    for expected, actual in pairs:
        if not _same_dtype(expected, actual):
            return fault(Kind.OUTPUT_DTYPE, f"dtype {actual.dtype}, not {expected.dtype}")
    return None


def _alike(expected: ExpectedOutput, others: Sequence[ExpectedOutput]) -> bool:
    """Whether the first of `others` has the same shape and dtype."""
    return any((o.shape, o.dtype) == (expected.shape, expected.dtype) for o in others[:1])


def _same_dtype(expected: ExpectedOutput, actual: Array) -> bool:
    return actual.dtype.kind in "iu" if expected.is_index else actual.dtype == expected.dtype


def _as_integers(expected: ExpectedOutput, actual: Array) -> Verdict:
    """The verdict on an integer answer to integer inputs, where a float was expected."""
    want, got = widest(expected.array).reshape(-1), actual.astype(np.float64).reshape(-1)
    # Beyond 2^53 the expected value is itself rounded, and says nothing about the low bits.
    is_whole = (want == np.trunc(want)) & (np.abs(want) < 2**53)
    wrapped = np.where(is_whole, want, 0).astype(np.int64).astype(actual.dtype)
    is_kept = (got == want) | (is_whole & (wrapped == actual.reshape(-1)))
    if (large := np.flatnonzero(np.isfinite(want) & (np.abs(want) >= 2**53))).size:
        elements = expected.piece(whole(expected.shape), BOTH).elements(large)
        loose = np.maximum(elements.tight, elements.loose(worst_limit(want.size)))
        is_kept[large] = np.abs(got[large] - want[large]) <= loose
    bad = np.flatnonzero(~is_kept & (got != np.trunc(want)) & (got != np.floor(want)))
    message = f"dtype {actual.dtype}, not {expected.array.dtype}"
    if not bad.size:
        kind, how = Kind.TRUNCATION, "with the fraction cut off"
        if is_kept.all():
            kind, how = Kind.OUTPUT_DTYPE, "which wraps where it does not fit"
        cause = f"It follows another convention: integers give an integer, {how}."
        return Verdict(Status.DIFFERS, kind, message, cause, mismatches=int((got != want).sum()))
    first = int(bad[0])
    index = tuple(map(int, np.unravel_index(first, actual.shape)))
    error = float(np.nan_to_num(abs(got[first] - want[first]), nan=math.inf, posinf=math.inf))
    worst = Worst(0, index, {}, float(want[first]), actual.flat[first].item(), error, 0.0)
    verdict = Verdict(Status.WRONG, message=message, mismatches=len(bad), worst=worst)
    return of_kind(verdict, Kind.WRONG_VALUE if math.isfinite(want[first]) else Kind.NAN_HANDLING)


def _conforms(expectation: Expectation, answer: Answer) -> bool:
    for expected, actual in _given(expectation, answer):
        if expected.by_property:
            continue
        first, *rest = expected.regions  # most often the first tells
        if rest and examine(expected, first, actual, VARIANCE).rank[0] > Grade.IMPRECISE:
            return False
        survey = Survey.of(expected, actual)
        if survey.grade > Grade.IMPRECISE:
            return False
    return _worst_claim(expectation, answer)[0] <= Grade.IMPRECISE


def _worst_claim(expectation: Expectation, answer: Answer) -> tuple[Grade, Claim | None]:
    problem = expectation.problem
    if not (problem.op.verify and any(output.by_property for output in expectation.outputs)):
        return Grade.OK, None

    def missed(claim: Claim) -> Grade:
        if float(claim.error) <= claim.tight:
            return Grade.OK
        return Grade.IMPRECISE if float(claim.error) <= claim.loose else Grade.WRONG

    graded, outputs = [], expectation.outputs
    for tile, regions in outputs[0].solver.tiles():
        expected = [out.piece(r, NEITHER).array for out, r in zip(outputs, regions, strict=False)]
        given = [
            want if got is None else np.asarray(got[region])
            for want, got, region in zip(expected, answer, regions, strict=False)
        ]
        tile = tile.with_data(flush_subnormals) if expectation.options.flushes_inputs else tile
        claims = problem.op.verify(given, expected, *tile.inputs, **tile.attrs)
        graded += [(missed(claim), claim) for claim in claims]
    return max(graded, key=lambda pair: pair[0], default=(Grade.OK, None))
