"""The calls that a sweep sends to its runners, in other processes or on other machines."""

from collections.abc import Sequence
from dataclasses import replace
from threading import RLock

from xref.commands.sweep.batch import run_batch
from xref.commands.sweep.plan import Batch
from xref.commands.sweep.records import (
    BatchResult,
    Json,
    Reproduction,
)
from xref.commands.sweep.reproduce import ReproductionJob, reproduce
from xref.commands.sweep.runner import Runner, Setup

_ONE_JOB = RLock()  # a Dask worker may have several threads
# An executor sends only functions, so a process keeps its runner here from one job to the next.
_current: list[Runner] = []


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
        for batch in batches:
            try:
                results.append(run_batch(runner, batch))
            except Exception as error:  # such as a plugin's faulty samples
                results.append(BatchResult(batch, errors=[f"{batch.op}, {batch.dtype}: {error!r}"]))
        return results, runner.new_user_files()


def reproduce_finding(setup: Setup, job: ReproductionJob) -> Reproduction | None:
    with _ONE_JOB:
        try:
            return reproduce(_runner(setup), job)
        except Exception:  # a simpler case may be one that a formula is not ready for
            return reproduce(_runner(setup), replace(job, may_shrink=False, shrunk_before=None))


def close_runner() -> None:
    with _ONE_JOB:
        while _current:
            _current.pop().close()
