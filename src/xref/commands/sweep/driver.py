"""Runs or resumes a sweep: hands out its batches, then has each finding reproduced."""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from xref.base.progress import Progress
from xref.commands.sweep import jobs
from xref.commands.sweep.executors import Runners
from xref.commands.sweep.jobs import ReproductionJob
from xref.commands.sweep.plan import Batch, Plan, SweepSettings
from xref.commands.sweep.records import BatchResult, Json
from xref.commands.sweep.runner import Setup
from xref.commands.sweep.store import Run, Store
from xref.commands.sweep.summary import Summary, summary_of
from xref.engine.user_files import changed_file
from xref.errors import XrefError

_SEVERE = 50  # so many findings are shrunk at any cost
_SHARE_FOR_CASES = 0.85  # of a budget; the rest is for confirming and shrinking


def sweep(
    store: Store,
    setup: Setup,
    runners: Runners,
    *,
    plan: Plan | None = None,
    budget: float,
    fresh_seed: bool,
    tell: Callable[[str], None],
) -> Summary:
    """With `fresh_seed`, a resumed run keeps its own seed."""
    started, plan = time.monotonic(), plan or Plan()
    # Asked of a runner, as that may be on another machine.
    environment = runners.result(jobs.environment, setup)
    if not any(found["available"] for found in environment["references"].values()):
        raise XrefError(
            f"none of {', '.join(setup.settings.references)} is available; see xref doctor"
        )
    environment["units_in_all_shards"] = len(plan.batches(replace(setup.settings, shard=None)))
    environment |= plan.facts(setup.settings)
    run = _unfinished(store, setup.settings, fresh_seed)
    if run and (why := _outdated(store, run, environment, runners)):
        tell(f"not resuming the sweep of {run.started}, as {why} has changed")
        run = None
    elif run:
        tell(f"resuming the sweep of {run.started}")
    if run is None:
        if not (planned := len(plan.batches(setup.settings))) and not setup.settings.shard:
            raise XrefError("none of these operators is defined for any of these dtypes")
        run = store.begin(setup.settings, environment, planned)
    hangs = _known_hangs(store, run)
    setup = replace(setup, settings=run.settings, environment=environment, hangs=hangs)
    summary = summary_of(store, run)
    resumed_batches = summary.batches
    cut_off = started + budget * _SHARE_FOR_CASES
    _run_remaining_batches(store, setup, runners, summary, cut_off, plan)
    _reproduce_findings(store, setup, runners, summary, started + budget)
    return replace(summary_of(store, store.finish(run)), resumed_batches=resumed_batches)


def _run_remaining_batches(
    store: Store, setup: Setup, runners: Runners, summary: Summary, cut_off: float, plan: Plan
) -> None:
    stored = store.batches(summary.run)
    batches = [batch for batch in plan.batches(setup.settings) if batch not in stored]
    planned = plan.jobs(batches, breadth_first=cut_off < math.inf)
    in_time = takewhile(lambda _: time.monotonic() < cut_off or not summary.batches, planned)
    sizes = plan.sizes(batches, setup.settings)
    covered, earlier_cases, started = 0.0, summary.cases, time.monotonic()
    finished = runners.results(partial(jobs.run_batches, setup), in_time, _lost)
    with Progress(sum(sizes.values())) as progress:
        for _, (results, files) in finished:
            store.add_user_files(summary.run, files)
            store.add(summary.run, *results)
            for result in results:
                summary.add(result)
                covered += sizes[result.batch]
            rate = (summary.cases - earlier_cases) / (time.monotonic() - started)
            found = sum(finding.status.is_finding for finding in summary.everything.values())
            state = f"{summary.cases} cases, {rate:.0f} a second, {found} findings"
            progress.update(covered, state)


def _reproduce_findings(
    store: Store, setup: Setup, runners: Runners, summary: Summary, end: float
) -> None:
    """Each is confirmed, and shrunk if that begins before `end`."""
    pending = [finding for finding in summary.findings if finding.reproduction is None]
    most_severe = {finding.id for finding in summary.ranked()[:_SEVERE]}
    waiting = (
        ReproductionJob(f.example, time.monotonic() < end, f.id in most_severe) for f in pending
    )
    results = runners.results(partial(jobs.reproduce_finding, setup), waiting, lambda job: None)
    with Progress(len(pending)) as progress:
        for done, (job, reproduction) in enumerate(results, 1):
            if reproduction:  # without one, the finding stands
                store.add_reproduction(summary.run, job.occurrence.finding, reproduction)
            progress.update(done, f"{done} of {len(pending)} findings run again")


def _lost(batches: Sequence[Batch]) -> tuple[list[BatchResult], dict[str, str]]:
    why = "every Dask worker that ran it died"
    return [BatchResult.failed(batch, why) for batch in batches], {}


def _known_hangs(store: Store, run: Run) -> frozenset[tuple[str, str]]:
    """Another version of a framework may be only slow where this one hung."""
    now = json.loads(json.dumps(run.environment["references"]))
    alike = [x for x in store.runs() if x.finished and x.environment["references"] == now]
    return store.hangs(alike[-1]) if alike else frozenset()


def _unfinished(store: Store, settings: SweepSettings, fresh_seed: bool) -> Run | None:
    for run in takewhile(lambda run: not run.finished, reversed(store.runs())):
        seed = run.settings.explore_seed if fresh_seed else settings.explore_seed
        explores_alike = (seed is None) == (settings.explore_seed is None)
        if explores_alike and run.settings == replace(settings, explore_seed=seed):
            return run
    return None


def _outdated(store: Store, run: Run, environment: Json, runners: Runners) -> str | None:
    """What has changed that the run's results may depend on."""
    if file := runners.result(changed_file, store.user_files(run)):
        return file
    before, now = run.environment, json.loads(json.dumps(environment))
    return next(
        (f"its {key!r}" for key in {**before, **now} if before.get(key) != now.get(key)), None
    )
