"""`Judge`: the steps from an answer to its verdict, in their order."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from xref.base.arrays import Array
from xref.judge import status
from xref.judge.conventions import Alternative, Conventions, alternatives_by_rank, with_options
from xref.judge.diagnosis.causes import Fit
from xref.judge.diagnosis.diagnose import Diagnosis, diagnose, hidden_cause
from xref.judge.diagnosis.patterns import Pattern, pattern_of
from xref.judge.elements import Grade, grade, scan
from xref.judge.form import Answer, fault_of_form, in_own_dtype, with_its_scales
from xref.judge.outputs import ExaminedOutput
from xref.judge.statistics import worst_limit
from xref.numerics.mistakes import Cause, Mistake
from xref.oracle import Expectation, expect
from xref.oracle.evaluate import NEITHER
from xref.oracle.parallel import blas_in_one_thread
from xref.oracle.piece import at
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict

# No cause, or one that a few errors which many elements share may fit by chance.
_FITS_SHARED_ERRORS = (None, Cause.CONSTANT, Cause.CONSTANT_FACTOR, Cause.TRUNCATION)


class Judge:
    """Judges any number of answers to one problem, and shares the work between them."""

    def __init__(self, expectation: Expectation) -> None:
        self.expectation = expectation
        self._conventions = Conventions(expectation)
        self._in_dtype: dict[str, Expectation] = {}
        self._verdicts: dict[str, Verdict] = {}

    @property
    def refusal_is_open(self) -> bool:
        """Whether the specification leaves room for refusing this problem's values."""
        return any(output.has_latitude for output in self.expectation.outputs)

    def verdict(self, answer: Answer, fingerprint: str | None = None) -> Verdict:
        """Answers with the same fingerprint are judged once."""
        if fingerprint is None:
            return self._judged(answer)[0].verdict
        if fingerprint not in self._verdicts:
            self._verdicts[fingerprint] = self.verdict(answer)
        return self._verdicts[fingerprint]

    def verdict_and_pattern(self, answer: Answer) -> tuple[Verdict, Pattern | None]:
        """A wrong answer has a pattern, which takes more work to find."""
        diagnosis, expectation = self._judged(answer)
        return diagnosis.verdict, pattern_of(diagnosis, expectation, answer)

    def admits(self, answer: Answer) -> bool:
        """Whether nothing is wrong with an answer. This looks for no cause, and stops early."""
        return status.admits(self.expectation, answer)

    def grades(self, number: int, actual: Array) -> Array:
        """The `Grade` of each element by itself, in an elementwise output of the right form."""
        expected, grades = self.expectation.outputs[number], np.zeros(actual.shape, np.uint8)
        explain = self._conventions.explainer(number, actual)
        with np.errstate(all="ignore"):
            for region in expected.regions:
                piece, got = expected.piece(region, NEITHER), np.ascontiguousarray(actual[region])
                if (positions := scan(piece, got)[1]).size:
                    values = at(got, positions)
                    own = grade(piece, positions, values, worst_limit(expected.size)).grades
                    explain(piece, region, positions, values, own)
                    grades[region].flat[positions] = own
        return grades

    def _judged(self, answer: Answer) -> tuple[Diagnosis, Expectation]:
        """Nobody is accused where sound runs are as far off, and would be accused too."""
        diagnosis, expectation = self._with_its_ties(answer)
        problem, verdict = self.expectation.problem, diagnosis.verdict
        is_of_values = verdict.kind in (Kind.WRONG_VALUE, Kind.ROUNDING_MODE)
        if problem.op.sound_runs and is_of_values and diagnosis.cause in _FITS_SHARED_ERRORS:
            with np.errstate(all="ignore"):
                runs = problem.op.sound_runs(problem, answer, expectation.options.precision)
            if any(self._with_its_ties(run)[0].verdict.status is Status.WRONG for run in runs):
                message = "Its error is large, but the roundings of its steps may add up to that."
                diagnosis = Diagnosis(status.inconclusive(verdict, message))
        return diagnosis, expectation

    def _with_its_ties(self, answer: Answer) -> tuple[Diagnosis, Expectation]:
        """An answer that is wrong for the usual choice among ties may be right for another."""
        if (expectation := with_its_scales(self.expectation, answer)) is not self.expectation:
            return Judge(expectation)._with_its_ties(answer)
        diagnosis = self._diagnosis(answer)
        with_ties_of = expectation.problem.op.with_ties_of
        is_wrong = diagnosis.verdict.status is Status.WRONG
        if not (with_ties_of and is_wrong and len(answer) == len(expectation.outputs)):
            return diagnosis, expectation
        with np.errstate(all="ignore"):
            found = with_ties_of(expectation.problem, answer)
        if found:
            expectation = expect(found[0], expectation.options, lazily=True)
            diagnosis = Judge(expectation)._diagnosis(answer)
            if not found[1] and diagnosis.verdict.status is Status.WRONG:
                message = "Its keys have too many ties to try every choice among them."
                diagnosis = Diagnosis(status.inconclusive(diagnosis.verdict, message))
        return diagnosis, expectation

    def _diagnosis(self, answer: Answer) -> Diagnosis:
        is_tiled = any(output.solver.is_tiled for output in self.expectation.outputs)
        with np.errstate(all="ignore"), blas_in_one_thread() if is_tiled else nullcontext():
            fault = fault_of_form(self.expectation, answer)
            if fault is None:
                found = self._of_values(answer)
                return replace(found, verdict=status.unless_all_flushed(found.verdict, answer))
            is_open = self.expectation.typing.is_open and not self.expectation.problem.out_dtype
            if fault.kind != Kind.OUTPUT_DTYPE or not is_open:
                return Diagnosis(
                    status.by_convention(self._conventions.all, answer, fault) or fault
                )
            other = in_own_dtype(self.expectation, answer, self._working_in)
            if isinstance(other, Expectation):
                return Judge(other)._of_values(answer)
            return Diagnosis(other or fault)

    def _working_in(self, dtype: str) -> Expectation:
        if dtype not in self._in_dtype:
            self._in_dtype[dtype] = with_options(self.expectation, working=dtype)
        return self._in_dtype[dtype]

    def _of_values(self, answer: Answer) -> Diagnosis:
        pairs = enumerate(zip(self.expectation.outputs, answer, strict=True))
        examined = {
            number: ExaminedOutput.of(expected, actual, self._conventions.explainer(number, actual))
            for number, (expected, actual) in pairs
            if actual is not None and not expected.by_property
        }
        number = max(examined, key=lambda n: (examined[n].grade, examined[n].worst.rank), default=0)
        worst, fit = examined[number].grade if examined else Grade.OK, None
        if overturned := _overturned(examined, worst):
            number, worst, fit = overturned
        verdict = status.verdict_on(examined, number, worst)

        if broken := status.by_properties(self.expectation, answer, verdict):
            others = self._conventions.all if broken.status is Status.WRONG else []
            return Diagnosis(status.by_convention(others, answer, broken) or broken)
        if worst is Grade.OK:
            return Diagnosis(verdict)
        diagnosis = diagnose(verdict, examined[number], fit)
        if worst is Grade.WRONG:
            untried = self._untried_conventions(examined, is_mistake=bool(diagnosis.cause))
            if differs := status.by_convention(untried, answer, replace(verdict, message=None)):
                return Diagnosis(differs)
        return diagnosis

    def _untried_conventions(
        self, examined: Mapping[int, ExaminedOutput], *, is_mistake: bool
    ) -> Iterable[Alternative]:
        """Those that may yet explain a wrong answer as a whole. An element that is wrong by itself
        has been tried against most, and a recognised mistake is explanation enough."""
        if is_mistake or any(output.severity is Grade.WRONG for output in examined.values()):
            return alternatives_by_rank(self.expectation)
        return [other for other in self._conventions.all if status.fits_better(other, examined)]


def _overturned(
    examined: Mapping[int, ExaminedOutput], worst: Grade
) -> tuple[int, Grade, Fit] | None:
    """The one step in which the diagnosis makes a status worse: errors that pass every test may
    still be those of a usual mistake, or of a convention. Gives the output and its new grade."""
    if worst > Grade.IMPRECISE or not (hidden := hidden_cause(examined)):
        return None
    number, fit = hidden
    if not isinstance(fit.explanation, Mistake):
        return number, Grade.DIFFERS, fit
    is_sound = fit.explanation.cause is Cause.NAIVE_TOTAL  # but no way to a golden
    return number, Grade.IMPRECISE if is_sound else Grade.WRONG, fit
