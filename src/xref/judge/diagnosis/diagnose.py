"""Gives a verdict on values its kind and its cause."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from xref.base import dtypes
from xref.judge.diagnosis.causes import Fit, cause_of, subtle_cause_of
from xref.judge.diagnosis.codes import CodesFit, cause_of_codes
from xref.judge.diagnosis.kinds import kind_of
from xref.judge.elements import Grade
from xref.judge.outputs import ExaminedOutput
from xref.judge.status import explained
from xref.numerics.mistakes import OF_ROUNDING, Cause, Mistake
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict
from xref.spec.accuracy import ACCUMULATED

# Other causes are of the kind `wrong_value`: a sweep's findings go by kind, and which of them can
# be named depends on the case.
_KINDS = {
    Cause.NARROW_TOTAL: Kind.ACCUMULATION,
    Cause.NAIVE_TOTAL: Kind.ACCUMULATION,
    Cause.TRUNCATION: Kind.ROUNDING_MODE,
    Cause.TIES_AWAY: Kind.ROUNDING_MODE,
    Cause.ROUNDING_MODE: Kind.ROUNDING_MODE,
    Cause.TF32: Kind.TF32,
    Cause.HF32: Kind.HF32,
}
# In a wide dtype no variant is looked for in an error of fewer unit roundoffs than this.
_NOISE = 6


@dataclass(frozen=True)
class Diagnosis:
    """A verdict, with the evidence in the output that decided it."""

    verdict: Verdict
    output: ExaminedOutput | None = None
    cause: Cause | None = None


def diagnose(verdict: Verdict, output: ExaminedOutput, fit: Fit | CodesFit | None) -> Diagnosis:
    """`fit` is a cause that is known already."""
    if verdict.kind or not verdict.worst:
        return Diagnosis(verdict)
    if not fit:
        kind = Kind.WRONG_VALUE
        if verdict.status is Status.IMPRECISE or output.severity is Grade.WRONG:
            kind = kind_of(output.expected, verdict.worst, output.grade)
        fit = _mistake_in(output, kind) if verdict.status is Status.WRONG else None
        if not fit:
            return Diagnosis(verdict.of_kind(kind), output)
    why = fit.explanation
    if not isinstance(why, Mistake):
        return Diagnosis(explained(verdict, why))
    message = " ".join(filter(None, [verdict.message, fit.figure]))
    kind = _KINDS.get(why.cause, Kind.WRONG_VALUE)
    verdict = replace(verdict, kind=kind, cause=why.sentence, message=message)
    return Diagnosis(verdict, output, why.cause)


def _mistake_in(output: ExaminedOutput, kind: Kind) -> Fit | CodesFit | None:
    """What explains a wrong output better than the kind of its worst element does."""
    # The class of a single number speaks for itself.
    if kind in (Kind.SIGNED_ZERO, Kind.DOUBLE_ROUNDING) or (
        output.is_elementwise and kind != Kind.WRONG_VALUE
    ):
        return None
    fit = cause_of_codes(output) if output.expected.holds_codes else cause_of(output, output.focus)
    # A convention counts only if it accounts for every element, which is tested elsewhere.
    if not (fit and isinstance(fit.explanation, Mistake)):
        return None
    # Any narrower format would leave its range too, and none accounts for a NaN.
    is_of_rounding = fit.explanation.cause in (*OF_ROUNDING, Cause.TRUNCATION)
    is_of_range = kind in (Kind.OVERFLOW, Kind.UNDERFLOW, Kind.NAN_HANDLING)
    return None if is_of_rounding and is_of_range else fit


def hidden_cause(examined: Mapping[int, ExaminedOutput]) -> tuple[int, Fit] | None:
    """In an answer that passes: an output, and a variant that fits it decisively better."""
    suspects = [number for number, output in examined.items() if _may_hide_a_cause(output)]
    if not suspects:
        return None
    number = max(suspects, key=lambda n: examined[n].moments.mean_square)
    fit = subtle_cause_of(examined[number], examined[number].focus)
    return (number, fit) if fit else None


def _may_hide_a_cause(output: ExaminedOutput) -> bool:
    dtype = output.expected.dtype.name
    if dtype not in dtypes.FLOATS or output.expected.holds_codes or not output.worst.worst:
        return False
    form, moments, rule = dtypes.format_of(dtype), output.moments, output.expected.solver.rule
    if form.bits < 32 and output.severity is Grade.OK and rule is ACCUMULATED:
        return False  # every mistake in a plain sum is larger than its bound
    if form.bits >= 32 and moments.hh:
        return moments.zz >= moments.hh * (_NOISE * form.roundoff) ** 2
    is_rounded_badly = output.severity is Grade.IMPRECISE and not rule.is_modelled
    is_candidate = form.bits < 32 or (form.bits == 32 and is_rounded_badly)
    return is_candidate and output.unrounded >= 3
