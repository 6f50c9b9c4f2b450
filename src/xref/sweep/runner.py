"""Runs or resumes a sweep, and merges the shards of one."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from xref.errors import XrefError
from xref.sweep import lane
from xref.sweep.executors import Lanes
from xref.sweep.plan import Settings, jobs_of, likely_sizes, units_of
from xref.sweep.records import Json
from xref.sweep.store import Run, Store, opened
from xref.sweep.summary import Summary, read_summary, summary_of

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
) -> Summary:
    """With `fresh_seed`, a resumed run keeps its own seed."""
    started = time.monotonic()
    # Asked of a lane, as that may be on another machine.
    ((_, environment),) = lanes.results(lane.environment, [setup])
    if not any(found["available"] for found in environment["references"].values()):
        raise XrefError(
            f"none of {', '.join(setup.settings.references)} is available; see xref doctor"
        )
    run = _begun(store, setup.settings, environment, fresh_seed)
    setup = replace(setup, settings=run.settings)
    summary = summary_of(store, run)
    units = [
        u for u in units_of(run.settings) if u.stage not in summary.stages.get((u.op, u.dtype), ())
    ]
    cut_off = started + budget * _SHARE_FOR_CASES
    planned = jobs_of(units, breadth_first=budget < math.inf)
    in_time = takewhile(lambda _: time.monotonic() < cut_off or not summary.units, planned)
    sizes = likely_sizes(units, run.settings)
    covered, total = 0.0, sum(sizes.values())
    for _, results in lanes.results(partial(lane.run_units, setup), in_time):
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
    for done, (job, follow_up) in enumerate(lanes.results(partial(lane.follow_up, setup), jobs), 1):
        store.add_follow_up(run, job.sighting.finding, follow_up)
        watch("confirming", done, len(pending), summary)
    return summary_of(store, store.finish(run))


def shards_in(paths: Sequence[Path]) -> dict[Path, Summary]:
    """The latest run of each database, which must all be of one sweep."""
    shards = {path: read_summary(path) for path in paths}
    first = shards[paths[0]].run
    for path, shard in shards.items():
        if replace(shard.run.settings, shard=None) != replace(first.settings, shard=None):
            raise XrefError(f"{path} was swept with other flags than {paths[0]}")
        if _versions(shard.run.environment) != _versions(first.environment):
            raise XrefError(f"{path} was swept with other versions than {paths[0]}")
    return shards


def merge(sources: Mapping[Path, Summary], destination: Store) -> Summary:
    shards = list(sources.values())
    settings = replace(shards[0].run.settings, shard=None)
    run = destination.begin(settings, shards[0].run.environment, len(units_of(settings)))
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
    return summary_of(destination, destination.finish(run))


def _begun(store: Store, settings: Settings, environment: Json, fresh_seed: bool) -> Run:
    for run in reversed(store.runs()):
        if run.finished:
            break
        seed = run.settings.explore_seed if fresh_seed else settings.explore_seed
        same = (seed is None) == (settings.explore_seed is None) and run.settings == replace(
            settings, explore_seed=seed
        )
        if same and _versions(run.environment) == _versions(environment):
            return run
    units = units_of(settings)
    if not units and not settings.shard:
        raise XrefError("none of these operators is defined for any of these dtypes")
    return store.begin(settings, environment, len(units))


def _versions(environment: Json) -> Json:
    frameworks = {name: found["version"] for name, found in environment["references"].items()}
    return {"xref": environment["xref"], **frameworks}
