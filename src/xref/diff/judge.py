"""The verdict on an answer: its form first, then each element's class, then its error."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from xref import dtypes
from xref.diff import causes
from xref.diff.conventions import Alternative, alternatives, alternatives_by_rank
from xref.diff.elements import Grade, grade, scan
from xref.model.literals import scalars_of
from xref.model.result import Status, Verdict, Worst
from xref.numerics.rounding import Array, flush_subnormals, widest
from xref.oracle import Expectation, Expected, Reading, expect
from xref.spec.answer import Claim
from xref.wire import dtype_of

_STATUSES = (Status.OK, Status.IMPRECISE, Status.DIFFERS, Status.WRONG)


@dataclass
class _Tally:
    max_ulp: float = 0.0
    bound_share: float = 0.0
    counts: Array = field(default_factory=lambda: np.zeros(len(Grade), np.int64))
    rank: tuple[Grade, float] = (Grade.OK, 0.0)
    worst: Worst | None = None
    position: int = 0
    explanation: Alternative | None = None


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

    def verdict(self, answer: Sequence[Array], fingerprint: str | None = None) -> Verdict:
        """Answers with the same fingerprint are judged once."""
        if fingerprint is not None:
            if fingerprint not in self._verdicts:
                self._verdicts[fingerprint] = self.verdict(answer)
            return self._verdicts[fingerprint]
        with np.errstate(all="ignore"):
            fault = _fault_of_form(self.expectation, answer)
            if fault is None:
                verdict = self._of_values(answer)
                is_wrong = verdict.status is Status.WRONG
                others = alternatives_by_rank(self.expectation) if is_wrong else ()
                return _by_convention(others, answer, verdict) or verdict
            if fault.kind == "output_dtype" and self.expectation.typing.is_open:
                return self._in_other_dtype(answer) or fault
            return _by_convention(self._alternatives, answer, fault) or fault

    def off_elements(self, number: int, actual: Array) -> Array:
        return np.asarray(self.grades(number, actual) == Grade.WRONG)

    def grades(self, number: int, actual: Array) -> Array:
        """The `Grade` of each element of an output that has the right shape and dtype."""
        expected, off = self.expectation.outputs[number], np.zeros(actual.size, np.uint8)
        with np.errstate(all="ignore"):
            for chunk in scan(expected, actual):
                if chunk.suspects.size:
                    grades = grade(expected, chunk.suspects, chunk.values).grades
                    self._explain(number, chunk.suspects, chunk.values, grades)
                    off[chunk.suspects] = grades
        return off.reshape(actual.shape)

    def _of_values(self, answer: Sequence[Array]) -> Verdict:
        tally = _Tally()
        for number, actual in enumerate(answer):
            if not self.expectation.outputs[number].by_property:
                self._tally(tally, number, actual)
        severity = tally.rank[0]
        verdict = Verdict(
            _STATUSES[severity],
            max_ulp=_tidy(tally.max_ulp),
            mismatches=int(tally.counts[max(severity, Grade.IMPRECISE) :].sum()),
            worst=tally.worst,
            bound_share=float(f"{tally.bound_share:.2g}") or None,
        )
        if severity is Grade.DIFFERS and tally.explanation:
            verdict = _explained(verdict, tally.explanation)
        elif severity is Grade.DIFFERS:
            verdict = _of_kind(verdict, "limit")
        elif tally.worst:
            kind = causes.kind_of(self.expectation, tally.worst, tally.position, severity)
            verdict = _of_kind(verdict, kind)
        missed, claim = _worst_claim(self.expectation, answer)
        if claim is None or missed <= severity:
            return verdict
        message = f"not true that {claim.text}"
        if claim.tight:
            message += f": off by {float(claim.error):.3g} against a bound of {claim.tight:.3g}"
        finite = all(np.isfinite(array).all() for array in self.expectation.problem.data())
        verdict = replace(verdict, status=_STATUSES[missed], message=message, worst=None)
        verdict = _of_kind(verdict, "property" if finite else "nan_handling")
        others = self._alternatives if missed is Grade.WRONG else ()
        return _by_convention(others, answer, verdict) or verdict

    def _tally(self, tally: _Tally, number: int, actual: Array) -> None:
        expected = self.expectation.outputs[number]
        for chunk in scan(expected, actual):
            tally.max_ulp = max(tally.max_ulp, chunk.max_ulp)
            if not chunk.suspects.size:
                continue
            graded = grade(expected, chunk.suspects, chunk.values)
            grades = graded.grades.copy()
            excess = np.where(graded.bound > 0, graded.error / graded.bound, graded.error)
            bounded = excess[(graded.bound > 0) & np.isfinite(excess)]
            tally.bound_share = max(tally.bound_share, float(bounded.max(initial=0)))
            if not grades.any():
                continue
            explained_by = self._explain(number, chunk.suspects, chunk.values, grades)
            tally.counts += np.bincount(grades, minlength=len(Grade))
            severity = Grade(grades.max())
            here = int(np.argmax(np.where(grades == severity, np.nan_to_num(excess), -1)))
            if not tally.worst or (severity, excess[here]) > tally.rank:
                tally.rank = severity, float(excess[here])
                tally.position = position = int(chunk.suspects[here])
                tally.explanation = explained_by[here]
                operands = expected.operands(position)
                tally.worst = Worst(
                    output=number,
                    index=tuple(map(int, np.unravel_index(position, actual.shape))),
                    inputs={name: scalars_of(array)[0] for name, array in operands.items()},
                    expected=scalars_of(expected.array.reshape(-1)[[position]])[0],
                    actual=scalars_of(chunk.values[[here]])[0],
                    error=float(graded.error[here]),
                    bound=float(graded.bound[here]),
                )

    def _explain(self, number: int, positions: Array, values: Array, grades: Array) -> Array:
        """Regrades the elements that a convention predicts, and says which convention that is."""
        explained_by = np.full(len(positions), None, object)
        off = np.flatnonzero(grades != Grade.OK)
        if not off.size:
            return explained_by
        expected, others = self.expectation.outputs[number], self._alternatives
        if expected.part:  # these elements alone are worked out again
            reading = Reading(working=self.expectation.working)
            local = expect(expected.part(positions[off]), reading)
            positions = np.cumsum(grades != Grade.OK) - 1
            number, others = expected.number, list(alternatives(local))
            expected = local.outputs[number]
        for alternative in others:
            if alternative.flushes:  # a slight error is put down to it only if it left a zero
                chosen = off[(grades[off] != Grade.IMPRECISE) | (widest(values[off]) == 0)]
            else:
                chosen = off
            other = alternative.expectation if chosen.size else None
            if other is None or not _alike(expected, other.outputs[number:]):
                continue
            given = flush_subnormals(values[chosen]) if alternative.flushes else values[chosen]
            there = grade(other.outputs[number], positions[chosen], given).grades
            # Flushed inputs may fall on a tie or a kink, where no value is fixed any more.
            limit = Grade.WRONG if alternative.flushes else Grade.DIFFERS
            predicted = chosen[there < np.minimum(grades[chosen], limit)]
            grades[predicted], explained_by[predicted] = Grade.DIFFERS, alternative
            off = np.setdiff1d(off, predicted, assume_unique=True)
        return explained_by

    def _in_other_dtype(self, answer: Sequence[Array]) -> Verdict | None:
        """The verdict where the specification leaves the result's dtype open."""
        expectation = self.expectation
        pairs = zip(expectation.outputs, answer, strict=True)
        expected, actual = next(pair for pair in pairs if not _same_dtype(*pair))
        dtype, wanted = dtype_of(actual), dtype_of(expected.array)
        if dtype not in dtypes.ALL:
            return None
        if wanted in dtypes.FLOATS and dtype not in dtypes.INEXACT:
            from_integers = expectation.typing.common not in dtypes.INEXACT
            return _as_integers(expected, actual) if from_integers and len(answer) == 1 else None
        if wanted in dtypes.INEXACT and (dtype in dtypes.COMPLEX) != (wanted in dtypes.COMPLEX):
            return None
        other = self._working_in(dtype)

        def output_for(number: int, given: Array) -> Expected:
            """Each output is judged in its own dtype: gradients have those of their inputs."""
            if _same_dtype(expectation.outputs[number], given):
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
            self._in_dtype[dtype] = Judge(expect(self.expectation.problem, Reading(working=dtype)))
        return self._in_dtype[dtype]


def _by_convention(
    others: Iterable[Alternative], answer: Sequence[Array], fault: Verdict
) -> Verdict | None:
    """The verdict on an answer that is right as a whole under another reading."""
    for alternative in others:
        other = alternative.expectation
        given = list(map(flush_subnormals, answer)) if alternative.flushes else answer
        if other and not _fault_of_form(other, given) and _conforms(other, given):
            return _explained(replace(fault, status=Status.DIFFERS), alternative)
    return None


def _fault_of_form(expectation: Expectation, answer: Sequence[Array]) -> Verdict | None:
    def fault(kind: str, message: str) -> Verdict:
        return _of_kind(Verdict(Status.WRONG, message=message, mismatches=0), kind)

    if len(answer) != len(expectation.outputs):
        return fault("output_count", f"{len(answer)} outputs, not {len(expectation.outputs)}")
    pairs = list(zip(expectation.outputs, answer, strict=True))
    for expected, actual in pairs:
        if actual.shape != expected.array.shape:
            return fault("output_shape", f"shape {actual.shape}, not {expected.array.shape}")
    for expected, actual in pairs:
        if not _same_dtype(expected, actual):
            return fault("output_dtype", f"dtype {actual.dtype}, not {expected.array.dtype}")
    return None


def _alike(expected: Expected, others: Sequence[Expected]) -> bool:
    """Whether the first of `others` has the same shape and dtype."""
    ours = expected.array
    return any((o.array.shape, o.array.dtype) == (ours.shape, ours.dtype) for o in others[:1])


def _same_dtype(expected: Expected, actual: Array) -> bool:
    return actual.dtype.kind in "iu" if expected.is_index else actual.dtype == expected.array.dtype


def _as_integers(expected: Expected, actual: Array) -> Verdict:
    """The verdict on an integer answer to integer inputs, where a float was expected."""
    want, got = widest(expected.array).reshape(-1), actual.astype(np.float64).reshape(-1)
    # Beyond 2^53 the expected value is itself rounded, and says nothing about the low bits.
    is_whole = (want == np.trunc(want)) & (np.abs(want) < 2**53)
    wrapped = np.where(is_whole, want, 0).astype(np.int64).astype(actual.dtype)
    is_kept = (got == want) | (is_whole & (wrapped == actual.reshape(-1)))
    if (large := np.flatnonzero(np.isfinite(want) & (np.abs(want) >= 2**53))).size:
        is_kept[large] = np.abs(got[large] - want[large]) <= expected.detail(large).loose
    bad = np.flatnonzero(~is_kept & (got != np.trunc(want)) & (got != np.floor(want)))
    message = f"dtype {actual.dtype}, not {expected.array.dtype}"
    if not bad.size:
        kind, how = "truncation", "with the fraction cut off"
        if is_kept.all():
            kind, how = "output_dtype", "which wraps where it does not fit"
        cause = f"It follows another convention: integers give an integer, {how}."
        return Verdict(Status.DIFFERS, kind, message, cause, mismatches=int((got != want).sum()))
    first = int(bad[0])
    index = tuple(map(int, np.unravel_index(first, actual.shape)))
    error = float(np.nan_to_num(abs(got[first] - want[first]), nan=math.inf, posinf=math.inf))
    worst = Worst(0, index, {}, float(want[first]), actual.flat[first].item(), error, 0.0)
    verdict = Verdict(Status.WRONG, message=message, mismatches=len(bad), worst=worst)
    return _of_kind(verdict, "wrong_value" if math.isfinite(want[first]) else "nan_handling")


def _conforms(expectation: Expectation, answer: Sequence[Array]) -> bool:
    for expected, actual in zip(expectation.outputs, answer, strict=True):
        for chunk in () if expected.by_property else scan(expected, actual):
            suspects, values = chunk.suspects, chunk.values
            if suspects.size and grade(expected, suspects, values).grades.max() > Grade.IMPRECISE:
                return False
    return _worst_claim(expectation, answer)[0] <= Grade.IMPRECISE


def _worst_claim(expectation: Expectation, answer: Sequence[Array]) -> tuple[Grade, Claim | None]:
    problem = expectation.problem
    if not (problem.op.verify and any(output.by_property for output in expectation.outputs)):
        return Grade.OK, None

    def missed(claim: Claim) -> Grade:
        if float(claim.error) <= claim.tight:
            return Grade.OK
        return Grade.IMPRECISE if float(claim.error) <= claim.loose else Grade.WRONG

    expected = [output.array for output in expectation.outputs]
    claims = problem.op.verify(answer, expected, *problem.inputs, **problem.attrs)
    graded = [(missed(claim), claim) for claim in claims]
    return max(graded, key=lambda pair: pair[0], default=(Grade.OK, None))


def _of_kind(verdict: Verdict, kind: str) -> Verdict:
    return replace(verdict, kind=kind, cause=causes.SENTENCES[kind])


def _explained(verdict: Verdict, alternative: Alternative) -> Verdict:
    cause = f"It follows another convention: {alternative.meaning}."
    return replace(verdict, kind=alternative.kind, cause=cause)


def _tidy(ulps: float) -> float | None:
    """None where a NaN or an infinity leaves no distance to give."""
    if not math.isfinite(ulps):
        return None
    return int(ulps) if ulps == int(ulps) and ulps < 2**53 else round(ulps, 2)
