"""Runs or resumes a sweep, and merges the shards of one."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from xref.commands.sweep import lane
from xref.commands.sweep.environment import difference
from xref.commands.sweep.executors import Lanes
from xref.commands.sweep.plan import Settings, Unit, jobs_of, likely_sizes, units_of
from xref.commands.sweep.records import Json, UnitResult
from xref.commands.sweep.store import Run, Store, opened
from xref.commands.sweep.summary import Summary, read_summary, summary_of
from xref.engine.user_files import changed_file
from xref.errors import XrefError

# Told the name of the phase, how much of it is done and how much there is, and the run so far.
Watcher = Callable[[str, float, float, Summary], None]
_GRAVE = 50  # so many findings are shrunk at any cost
_SHARE_FOR_CASES = 0.85  # of a budget; the rest is for confirming and shrinking


def sweep(
    store: Store,
    setup: lane.Setup,
    lanes: Lanes,
    *,
    budget: float,
    fresh_seed: bool,
    watch: Watcher,
    tell: Callable[[str], None],
) -> Summary:
    """With `fresh_seed`, a resumed run keeps its own seed."""
    started = time.monotonic()
    # Asked of a lane, as that may be on another machine.
    environment = lanes.result(lane.environment, setup)
    if not any(found["available"] for found in environment["references"].values()):
        raise XrefError(
            f"none of {', '.join(setup.settings.references)} is available; see xref doctor"
        )
    environment["units_in_all_shards"] = len(units_of(replace(setup.settings, shard=None)))
    run = _unfinished(store, setup.settings, fresh_seed)
    if run and (why := _outdated(store, run, environment, lanes)):
        tell(f"not resuming the sweep of {run.started}, as {why} has changed")
        run = None
    elif run:
        tell(f"resuming the sweep of {run.started}")
    run = run or _begun(store, setup.settings, environment)
    setup = replace(setup, settings=run.settings, environment=environment)
    summary = summary_of(store, run)
    resumed_units = summary.units
    units = [
        u for u in units_of(run.settings) if u.stage not in summary.stages.get((u.op, u.dtype), ())
    ]
    cut_off = started + budget * _SHARE_FOR_CASES
    planned = jobs_of(units, breadth_first=budget < math.inf)
    in_time = takewhile(lambda _: time.monotonic() < cut_off or not summary.units, planned)
    sizes = likely_sizes(units, run.settings)
    covered, total = 0.0, sum(sizes.values())
    for _, (results, files) in lanes.results(partial(lane.run_units, setup), in_time, _lost):
        store.add_user_files(run, files)
        store.add(run, *results)
        for result in results:
            summary.add(result)
            covered += sizes[result.unit]
        watch("cases", covered, total, summary)
    pending = [finding.example for finding in summary.findings if finding.follow_up is None]
    shrunk, end = store.shrunk_cases(), started + budget
    gravest = {finding.id for finding in summary.ranked()[:_GRAVE]}
    jobs = (
        lane.Confirmation(s, time.monotonic() < end, s.finding in gravest, shrunk.get(s.finding))
        for s in pending
    )
    follow_ups = lanes.results(partial(lane.follow_up, setup), jobs, lambda job: None)
    for done, (job, follow_up) in enumerate(follow_ups, 1):
        if follow_up:  # without one, the finding stands
            store.add_follow_up(run, job.sighting.finding, follow_up)
        watch("confirming", done, len(pending), summary)
    return replace(summary_of(store, store.finish(run)), resumed_units=resumed_units)


def _lost(units: Sequence[Unit]) -> tuple[list[UnitResult], dict[str, str]]:
    why = "every Dask worker that ran it died"
    return [UnitResult(unit, errors=[f"{unit.op}, {unit.dtype}: {why}"]) for unit in units], {}


def shards_in(paths: Sequence[Path]) -> dict[Path, Summary]:
    """The latest run of each database, which must all be of one sweep."""
    shards = {path: read_summary(path) for path in paths}
    first = shards[paths[0]].run
    for path, shard in shards.items():
        if replace(shard.run.settings, shard=None) != replace(first.settings, shard=None):
            raise XrefError(f"{path} was swept with other flags than {paths[0]}")
        if other := difference(first.environment, shard.run.environment):
            raise XrefError(f"{path} was swept with {other} as {paths[0]} was")
    return shards


def merge(sources: Mapping[Path, Summary], destination: Store) -> Summary:
    shards = list(sources.values())
    settings = replace(shards[0].run.settings, shard=None)
    environments = [shard.run.environment for shard in shards]
    errors = sorted({error for each in environments for error in each.get("plugin_errors", ())})
    environment = {**environments[0], "plugin_errors": errors, "shards": len(shards)}
    # This machine may lack the plugins, and so plan less.
    planned = environment.get("units_in_all_shards") or len(units_of(settings))
    run = destination.begin(settings, environment, planned)
    copied = set()
    for path, shard in sources.items():
        with opened(path) as store:
            for result in store.results(shard.run):
                if result.unit not in copied:
                    destination.add(run, result)
                    copied.add(result.unit)
    for name, finding in summary_of(destination, run).everything.items():
        theirs = [shard.everything[name] for shard in shards if name in shard.everything]
        followed = [f for f in theirs if f.follow_up and f.example == finding.example]
        if followed and followed[0].follow_up:
            destination.add_follow_up(run, name, followed[0].follow_up)
    is_finished = all(shard.run.finished for shard in shards)
    return summary_of(destination, destination.finish(run) if is_finished else run)


def _unfinished(store: Store, settings: Settings, fresh_seed: bool) -> Run | None:
    for run in takewhile(lambda run: not run.finished, reversed(store.runs())):
        seed = run.settings.explore_seed if fresh_seed else settings.explore_seed
        explores_alike = (seed is None) == (settings.explore_seed is None)
        if explores_alike and run.settings == replace(settings, explore_seed=seed):
            return run
    return None


def _outdated(store: Store, run: Run, environment: Json, lanes: Lanes) -> str | None:
    """What has changed that the run's results may depend on."""
    if file := lanes.result(changed_file, store.user_files(run)):
        return file
    before, now = run.environment, json.loads(json.dumps(environment))
    return next(
        (f"its {key!r}" for key in {**before, **now} if before.get(key) != now.get(key)), None
    )


def _begun(store: Store, settings: Settings, environment: Json) -> Run:
    units = units_of(settings)
    if not units and not settings.shard:
        raise XrefError("none of these operators is defined for any of these dtypes")
    return store.begin(settings, environment, len(units))
