"""How the status of an answer's values follows from what was found in its outputs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from xref.base import dtypes
from xref.judge.conventions import Alternative, least_subnormal
from xref.judge.elements import Grade
from xref.judge.errors import BOUNDLESS
from xref.judge.form import Answer, fault_of_form, given_outputs, with_its_scales
from xref.judge.outputs import ExaminedOutput
from xref.judge.regions import EVIDENCE, examine
from xref.judge.statistics import worst_limit
from xref.numerics.rounding import flush_subnormals
from xref.oracle import Expectation, expect
from xref.oracle.evaluate import NEITHER, VARIANCE
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict
from xref.spec.answer import Claim
from xref.spec.operator import Convention

STATUSES = (Status.OK, Status.IMPRECISE, Status.DIFFERS, Status.WRONG)  # by `Grade`


def verdict_on(examined: Mapping[int, ExaminedOutput], number: int, grade: Grade) -> Verdict:
    """The verdict if that output decides it, with that grade. One that is imprecise or wrong is
    left without a kind."""
    regions = [found for output in examined.values() for found in output.regions]
    verdict = Verdict(
        STATUSES[grade],
        max_ulp=_tidy(max((found.max_ulp for found in regions), default=0.0)),
        mismatches=0,
        bound_share=float(f"{max((f.bound_share for f in regions), default=0):.2g}") or None,
    )
    if grade is Grade.OK:
        return _unless_inconclusive(verdict, examined)
    output = examined[number]
    mismatches = sum(int(found.counts[grade:].sum()) for found in regions) or output.unrounded
    worst = output.holder(output.focus).worst or output.worst.worst
    assert worst
    verdict = replace(verdict, mismatches=mismatches, worst=replace(worst, output=number))
    if grade is Grade.IMPRECISE:
        return _unless_inconclusive(verdict, examined)
    if output.grade is Grade.DIFFERS:
        convention = output.worst.explanation
        return explained(verdict, convention) if convention else verdict.of_kind(Kind.LIMIT)
    return replace(verdict, message=_failed_test(output))


def _failed_test(output: ExaminedOutput) -> str | None:
    """In words, unless the worst element speaks for itself."""
    deviations = output.worst.rank[1]
    if output.severity is not Grade.WRONG:
        return output.failure.sentence if output.failure else None
    if not output.is_judged_by_model or deviations >= BOUNDLESS / 2:
        return None
    if output.failure:
        return output.failure.sentence
    sentence = f"The error of its worst element is {deviations:.3g} times a sound kernel's"
    return f"{sentence}; the limit is {worst_limit(output.expected.size):.3g}."


def _unless_inconclusive(verdict: Verdict, examined: Mapping[int, ExaminedOutput]) -> Verdict:
    for number, output in examined.items():
        if output.worst.worst and (unclear := output.distance_from_exact()):
            distance, place = unclear
            which = f"output {number}" if len(examined) > 1 else "the output"
            verdict = replace(
                verdict,
                mismatches=verdict.mismatches or output.unrounded,
                worst=replace(output.worst.worst, output=number),
            )
            message = f"The error of {which} is {distance:.2g} times the size of {place}."
            return inconclusive(verdict, message)
        if output.worst.worst and (share := output.scaled_by()):
            which = f"Output {number}" if len(examined) > 1 else "The output"
            message = f"{which} is {abs(share):.1%} too {'large' if share > 0 else 'small'}, "
            verdict = replace(verdict, worst=replace(output.worst.worst, output=number))
            return inconclusive(verdict, message + "which rounding alone could cause here.")
    return verdict


def inconclusive(verdict: Verdict, message: str) -> Verdict:
    unclear = replace(verdict, status=Status.IMPRECISE, conclusive=False, message=message)
    return unclear.of_kind(Kind.ILL_CONDITIONED)


def unless_all_flushed(verdict: Verdict, answer: Answer) -> Verdict:
    if verdict.kind != Kind.SUBNORMAL_FLUSH or not verdict.worst:
        return verdict
    output = answer[verdict.worst.output]
    if output is None or output.size < EVIDENCE or output.any():
        return verdict
    return replace(verdict, conclusive=False, message="That leaves nothing but zeros to judge.")


def by_properties(expectation: Expectation, answer: Answer, verdict: Verdict) -> Verdict | None:
    """The verdict by the outputs that have many right values, if it is worse than this one."""
    missed, claim = _worst_claim(expectation, answer)
    if claim is None or missed <= STATUSES.index(verdict.status):
        return None
    message = f"not true that {claim.text}"
    if claim.tight:
        message += f": off by {float(claim.error):.3g} against a bound of {claim.tight:.3g}"
    is_finite = all(np.isfinite(array).all() for array in expectation.problem.data())
    verdict = replace(verdict, status=STATUSES[missed], message=message, worst=None)
    return verdict.of_kind(Kind.PROPERTY if is_finite else Kind.NAN_HANDLING)


def _worst_claim(expectation: Expectation, answer: Answer) -> tuple[Grade, Claim | None]:
    problem = expectation.problem
    if not (problem.op.verify and any(output.by_property for output in expectation.outputs)):
        return Grade.OK, None

    def missed(claim: Claim) -> Grade:
        if float(claim.error) <= claim.tight:
            return Grade.OK
        return Grade.IMPRECISE if float(claim.error) <= claim.loose else Grade.WRONG

    graded, outputs = [], expectation.outputs
    # Beside indices, claims are about the values before `out_dtype`, which are judged apart.
    if problem.out_dtype and not any(
        o.by_property and o.dtype.name in dtypes.INEXACT for o in outputs
    ):
        plain = expect(replace(problem, out_dtype=None), expectation.options, lazily=True).outputs
        outputs = [
            ours if ours.by_property else own for ours, own in zip(outputs, plain, strict=False)
        ]
        answer = [x if ours.by_property else None for ours, x in zip(outputs, answer, strict=False)]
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


def by_convention(others: Iterable[Alternative], answer: Answer, fault: Verdict) -> Verdict | None:
    """The verdict on an answer that is right as a whole under another convention."""
    for alternative in others:
        other, given = alternative.expectation, answer
        if other and alternative.flushes:
            pairs = zip(other.outputs, answer, strict=False)
            if any(array is not None and least_subnormal(out, array) for out, array in pairs):
                continue
            given = [None if array is None else flush_subnormals(array) for array in answer]
        if other and admits(other, given):
            return explained(fault, alternative)
    return None


def fits_better(alternative: Alternative, examined: Mapping[int, ExaminedOutput]) -> bool:
    """Whether it takes away most of the error in the region of an output that failed a test."""
    number, output = next(pair for pair in examined.items() if pair[1].failure)
    if (other := alternative.output_like(output.expected, number)) is None:
        return False
    region = output.holder(output.focus).region
    ours, theirs = (
        examine(expected, region, output.actual, VARIANCE, may_be_ok=False).moments.zz
        for expected in (output.expected, other)
    )
    return theirs < ours / 3


def explained(verdict: Verdict, convention: Alternative | Convention) -> Verdict:
    cause = f"It follows another convention: {convention.meaning}."
    return replace(verdict, status=Status.DIFFERS, kind=convention.kind, cause=cause)


@np.errstate(all="ignore")
def admits(expectation: Expectation, answer: Answer) -> bool:
    """Whether nothing is wrong with an answer. This tries no convention, and stops early."""
    if fault_of_form(expectation, answer):
        return False
    expectation = with_its_scales(expectation, answer)
    for expected, actual in given_outputs(expectation, answer):
        if expected.by_property:
            continue
        first, *rest = expected.regions  # most often the first tells
        if rest and examine(expected, first, actual, VARIANCE).rank[0] > Grade.IMPRECISE:
            return False
        if ExaminedOutput.of(expected, actual).grade > Grade.IMPRECISE:
            return False
    return _worst_claim(expectation, answer)[0] <= Grade.IMPRECISE


def _tidy(ulps: float) -> float | None:
    """None where a NaN or an infinity leaves no distance to give."""
    if not math.isfinite(ulps):
        return None
    return int(ulps) if ulps == int(ulps) and ulps < 2**53 else round(ulps, 2)
