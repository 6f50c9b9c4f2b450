"""Confirms a finding in a fresh worker, shrinks its case and writes its script."""

from dataclasses import dataclass

from xref.commands.sweep.failure import FailurePredicate, Shown
from xref.commands.sweep.records import (
    Json,
    Occurrence,
    Reproduction,
)
from xref.commands.sweep.runner import Runner
from xref.commands.sweep.script import script_for
from xref.commands.sweep.stability import nondeterminism
from xref.errors import XrefError
from xref.records.case import Case
from xref.records.kinds import UNSTEADY, Kind
from xref.records.result import Status

_SHRINK_STEPS = 24
_SLOW_STEPS = 2


@dataclass(frozen=True)
class ReproductionJob:
    occurrence: Occurrence
    may_shrink: bool
    is_severe: bool  # so worth a compilation for each smaller shape
    shrunk_before: Json | None = None  # by an earlier run


def reproduce(runner: Runner, job: ReproductionJob) -> Reproduction | None:
    """Runs an occurrence again, in a worker that has computed nothing else. None if it cannot."""
    occurrence = job.occurrence
    case, name = Case.from_json(occurrence.case), occurrence.reference
    runner.restart_workers(name)
    if occurrence.kind in UNSTEADY:
        again = nondeterminism(runner, runner.compare(case, [name]))
        found = any(attempt.kind == occurrence.kind for _, attempt in again)
        return Reproduction(found, occurrence.case, occurrence.verdict)
    if occurrence.kind in (Kind.NO_FUNCTION, Kind.INTERMITTENT):
        return None  # another worker has been tried, or could not differ
    engine, (reference,) = runner.engine_and_references([name])
    failure = FailurePredicate(engine, reference, Status(occurrence.status), occurrence.kind)
    smallest = _shown_again(failure, job.shrunk_before) if job.shrunk_before else None
    shown = smallest or failure.shown_by(case)
    if shown is None:
        result = engine.compare(case, [reference], workarounds=False).references[name]
        has_run = result.attempts and not result.adapter_errors
        return Reproduction(False, occurrence.case, occurrence.verdict) if has_run else None
    if job.may_shrink and not smallest:
        is_slow = failure.status in (Status.TIMEOUT, Status.MEMORY)
        is_slow |= reference.compiles_each_shape and not job.is_severe
        shown = failure.shrunk(shown, _SLOW_STEPS if is_slow else _SHRINK_STEPS)
    script = script_for(engine, reference, shown.result, shown.attempt)
    verdict, is_shrunk = shown.attempt.verdict.to_json(), bool(smallest) or job.may_shrink
    return Reproduction(True, shown.result.case.to_json(), verdict, script, is_shrunk)


def _shown_again(failure: FailurePredicate, stored: Json) -> Shown | None:
    try:
        return failure.shown_by(Case.from_json(stored))
    except XrefError:  # a plugin's operator may have changed since
        return None
