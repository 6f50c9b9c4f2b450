"""The calls that a sweep sends to its runners, in other processes or on other machines."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import RLock

from xref.commands.sweep.batch import run_batch
from xref.commands.sweep.failure import FailurePredicate
from xref.commands.sweep.file_cases import as_it_ran, scaled_result
from xref.commands.sweep.plan import Batch
from xref.commands.sweep.records import BatchResult, Json, Occurrence, Reproduction
from xref.commands.sweep.runner import Runner, Setup
from xref.commands.sweep.script import script_for
from xref.engine import verdict_cache
from xref.errors import XrefError
from xref.records.case import Case
from xref.records.kinds import UNSTEADY, Kind
from xref.records.result import Status

_ONE_JOB = RLock()  # a Dask worker may have several threads
# An executor sends only functions, so a process keeps its runner here from one job to the next.
_current: list[Runner] = []
_SHRINK_STEPS = 24
_SLOW_STEPS = 2


@dataclass(frozen=True)
class ReproductionJob:
    occurrence: Occurrence
    may_shrink: bool
    is_severe: bool  # so worth a compilation for each smaller shape


def _runner(setup: Setup) -> Runner:
    if not _current or _current[0].setup != setup:
        close_runner()
        _current.append(Runner(setup))
    if setup.environment:
        _current[0].check(setup.environment)
    return _current[0]


def environment(setup: Setup) -> Json:
    with _ONE_JOB:
        return _runner(setup).environment()


def run_batches(setup: Setup, batches: Sequence[Batch]) -> tuple[list[BatchResult], dict[str, str]]:
    """With the digests of the user's files that they were the first to use."""
    with _ONE_JOB:
        runner, results = _runner(setup), []
        runner.expect_hangs(setup.hangs)
        for batch in batches:
            try:
                results.append(_result_of(runner, batch))
            except Exception as error:  # such as a plugin's faulty samples
                results.append(BatchResult.failed(batch, repr(error)))
        return results, runner.new_user_files()


def _result_of(runner: Runner, batch: Batch) -> BatchResult:
    if batch.cases is None or runner.settings.max_elements is None:
        return run_batch(runner, batch)
    return scaled_result(batch, runner.settings.max_elements, partial(run_batch, runner))


def reproduce_finding(setup: Setup, job: ReproductionJob) -> Reproduction | None:
    with _ONE_JOB:
        try:
            return _reproduce(_runner(setup), job)
        except Exception:  # a simpler case may be one that a formula is not ready for
            return _reproduce(_runner(setup), job, as_found=True)


def close_runner() -> None:
    with _ONE_JOB:
        while _current:
            _current.pop().close()


def _reproduce(runner: Runner, job: ReproductionJob, as_found: bool = False) -> Reproduction | None:
    """Runs an occurrence again, in a worker that has computed nothing else. None if it cannot."""
    occurrence, limit = job.occurrence, runner.settings.max_elements
    occurrence = as_it_ran(occurrence, limit) if limit else occurrence
    case, name = Case.from_json(occurrence.case), occurrence.reference
    runner.restart_workers(name)
    if occurrence.kind in UNSTEADY:
        again = runner.nondeterminism(runner.compare(case, [name]))
        found = any(attempt.kind == occurrence.kind for _, attempt in again)
        return Reproduction(found, occurrence.case, occurrence.verdict)
    if occurrence.kind in (Kind.NO_FUNCTION, Kind.INTERMITTENT):
        return None  # another worker has been tried, or could not differ
    engine, (reference,) = runner.engine_and_references([name])
    failure = FailurePredicate.like(engine, reference, occurrence)
    smallest, key = None, ["shrunk", occurrence.finding, occurrence.case]
    may_shrink = job.may_shrink and not as_found
    if not as_found and (shrunk_before := verdict_cache.FOLDER.read(key)):
        with suppress(XrefError):  # a plugin's operator may have changed since
            smallest = failure.shown_by(Case.from_json(shrunk_before))
    shown = smallest or failure.shown_by(case)
    if shown is None:
        result = engine.compare(case, [reference], workarounds=False).references[name]
        has_run = result.attempts and not result.adapter_errors
        return Reproduction(False, occurrence.case, occurrence.verdict) if has_run else None
    if may_shrink and not smallest:
        is_slow = failure.status in (Status.TIMEOUT, Status.MEMORY)
        is_slow |= reference.compiles_each_shape and not job.is_severe
        shown = failure.shrunk(shown, _SLOW_STEPS if is_slow else _SHRINK_STEPS)
        verdict_cache.FOLDER.write(key, shown.result.case.to_json())
    script = script_for(engine, reference, shown.result, shown.attempt)
    verdict, is_shrunk = shown.attempt.verdict.to_json(), bool(smallest) or may_shrink
    return Reproduction(True, shown.result.case.to_json(), verdict, script, is_shrunk)
