"""From the surveys of an answer's outputs to a verdict on its values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from xref.base import dtypes
from xref.judge import kinds
from xref.judge.causes import Finding, cause_of, subtle_cause_of
from xref.judge.conventions import Alternative
from xref.judge.elements import Grade
from xref.judge.errors import BOUNDLESS
from xref.judge.outputs import Survey
from xref.judge.statistics import worst_limit
from xref.numerics.mistakes import OF_ROUNDING, Cause, Mistake
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict
from xref.spec.accuracy import ACCUMULATED
from xref.spec.operator import Convention

STATUSES = (Status.OK, Status.IMPRECISE, Status.DIFFERS, Status.WRONG)
# Other causes are of the kind `wrong_value`: a sweep's findings go by kind, and which of them can
# be named depends on the case.
_KINDS = {
    Cause.NARROW_TOTAL: Kind.ACCUMULATION,
    Cause.NAIVE_TOTAL: Kind.ACCUMULATION,
    Cause.TRUNCATION: Kind.ROUNDING_MODE,
    Cause.TF32: Kind.TF32,
    Cause.HF32: Kind.HF32,
}
# In a wide dtype no variant is looked for in an error of fewer unit roundoffs than this.
_NOISE = 6


@dataclass(frozen=True)
class Judgement:
    """A verdict, with the evidence in the output that decided it."""

    verdict: Verdict
    survey: Survey | None = None
    cause: Cause | None = None


def judgement_of(surveys: Mapping[int, Survey]) -> Judgement:
    """By the output that fares worst."""
    regions = [found for survey in surveys.values() for found in survey.regions]
    verdict = Verdict(
        Status.OK,
        max_ulp=_tidy(max((found.max_ulp for found in regions), default=0.0)),
        mismatches=0,
        bound_share=float(f"{max((f.bound_share for f in regions), default=0):.2g}") or None,
    )
    if not any(found.worst for found in regions):
        return Judgement(verdict)
    number = max(surveys, key=lambda n: (surveys[n].grade, surveys[n].worst.rank))
    grade, finding = surveys[number].grade, None
    suspects = [n for n in surveys if grade < Grade.DIFFERS and _may_hide_a_cause(surveys[n])]
    if suspects:
        suspect = max(suspects, key=lambda n: surveys[n].moments.mean_square)
        finding = subtle_cause_of(surveys[suspect], surveys[suspect].focus)
        if finding and (implied := _grade_of(finding)) >= grade + (
            implied is Grade.IMPRECISE and not grade
        ):
            number, grade = suspect, implied
        else:
            finding = None
    survey = surveys[number]
    if grade is Grade.OK:
        return Judgement(_unless_inconclusive(verdict, surveys), survey)
    mismatches = sum(int(found.counts[grade:].sum()) for found in regions)
    worst = survey.holder(survey.focus).worst or survey.worst.worst
    assert worst
    verdict = replace(
        verdict,
        status=STATUSES[grade],
        mismatches=mismatches or sum(found.unrounded for found in survey.regions),
        worst=replace(worst, output=number),
    )
    if finding:
        judgement = _of_finding(verdict, survey, finding)
    elif grade is Grade.WRONG:
        judgement = _of_wrong(verdict, survey)
    elif grade is Grade.DIFFERS:
        explanation = survey.worst.explanation
        return Judgement(
            explained(verdict, explanation) if explanation else of_kind(verdict, Kind.LIMIT)
        )
    else:
        judgement = Judgement(
            of_kind(verdict, kinds.kind_of(survey.expected, worst, grade)), survey
        )
    if grade is Grade.IMPRECISE:
        return replace(judgement, verdict=_unless_inconclusive(judgement.verdict, surveys))
    return judgement


def _may_hide_a_cause(survey: Survey) -> bool:
    dtype = survey.expected.dtype.name
    if dtype not in dtypes.FLOATS or not survey.worst.worst:
        return False
    form, moments = dtypes.format_of(dtype), survey.moments
    if (
        form.bits < 32
        and survey.severity is Grade.OK
        and survey.expected.solver.rule is ACCUMULATED
    ):
        return False  # every mistake in a plain sum is larger than its bound
    if form.bits >= 32 and moments.hh:
        return moments.zz >= moments.hh * (_NOISE * form.roundoff) ** 2
    is_rounded_badly = survey.severity is Grade.IMPRECISE and not survey.is_modelled
    is_candidate = form.bits < 32 or (form.bits == 32 and is_rounded_badly)
    return is_candidate and sum(found.unrounded for found in survey.regions) >= 3


def _grade_of(finding: Finding) -> Grade:
    if not isinstance(finding.explanation, Mistake):
        return Grade.DIFFERS
    return Grade.IMPRECISE if finding.explanation.cause is Cause.NAIVE_TOTAL else Grade.WRONG


def _of_wrong(verdict: Verdict, survey: Survey) -> Judgement:
    worst = verdict.worst
    assert worst
    has_wrong_elements, deviations = survey.severity is Grade.WRONG, survey.worst.rank[1]
    if not has_wrong_elements or (survey.is_judged_by_model and deviations < BOUNDLESS / 2):
        limit = worst_limit(survey.expected.size)
        of_worst = f"The error of its worst element is {deviations:.3g} times a sound kernel's"
        figure = (
            survey.failure[0].sentence
            if survey.failure
            else f"{of_worst}; the limit is {limit:.2g}."
        )
        verdict = replace(verdict, message=figure)
    kind = Kind.WRONG_VALUE
    if has_wrong_elements:
        kind = kinds.kind_of(survey.expected, worst, Grade.WRONG)
    # The class of a single number speaks for itself.
    if kind in (Kind.SIGNED_ZERO, Kind.DOUBLE_ROUNDING) or (
        survey.is_elementwise and kind != Kind.WRONG_VALUE
    ):
        return Judgement(of_kind(verdict, kind), survey)
    finding = cause_of(survey, survey.focus)
    # A convention counts only if it accounts for every element, which is tested elsewhere.
    if finding and isinstance(finding.explanation, Mistake):
        # Any narrower format would leave its range too, and none accounts for a NaN.
        is_of_rounding = finding.explanation.cause in (*OF_ROUNDING, Cause.TRUNCATION)
        if not (is_of_rounding and kind in (Kind.OVERFLOW, Kind.UNDERFLOW, Kind.NAN_HANDLING)):
            return _of_finding(verdict, survey, finding)
    return Judgement(of_kind(verdict, kind), survey)


def _of_finding(verdict: Verdict, survey: Survey, finding: Finding) -> Judgement:
    mistake = finding.explanation
    if not isinstance(mistake, Mistake):
        return Judgement(explained(verdict, mistake), survey)
    message = " ".join(filter(None, [verdict.message, finding.figure]))
    kind = _KINDS.get(mistake.cause, Kind.WRONG_VALUE)
    return Judgement(
        replace(verdict, kind=kind, cause=mistake.sentence, message=message), survey, mistake.cause
    )


def _unless_inconclusive(verdict: Verdict, surveys: Mapping[int, Survey]) -> Verdict:
    for number, survey in surveys.items():
        if (unclear := survey.distance_from_exact()) and survey.worst.worst:
            distance, place = unclear
            which = f"output {number}" if len(surveys) > 1 else "the output"
            doubtful = replace(
                verdict,
                status=Status.IMPRECISE,
                conclusive=False,
                message=f"The error of {which} is {distance:.2g} times the size of {place}.",
                mismatches=verdict.mismatches or sum(found.unrounded for found in survey.regions),
                worst=replace(survey.worst.worst, output=number),
            )
            return of_kind(doubtful, Kind.ILL_CONDITIONED)
    return verdict


def of_kind(verdict: Verdict, kind: Kind) -> Verdict:
    return replace(verdict, kind=kind, cause=kind.sentence)


def explained(verdict: Verdict, convention: Alternative | Convention) -> Verdict:
    cause = f"It follows another convention: {convention.meaning}."
    return replace(verdict, status=Status.DIFFERS, kind=convention.kind, cause=cause)


def _tidy(ulps: float) -> float | None:
    """None where a NaN or an infinity leaves no distance to give."""
    if not math.isfinite(ulps):
        return None
    return int(ulps) if ulps == int(ulps) and ulps < 2**53 else round(ulps, 2)
