"""Merges the shards of a sweep into one run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from xref.commands.sweep.plan import batches_of
from xref.commands.sweep.records import environment_difference
from xref.commands.sweep.store import Store, opened
from xref.commands.sweep.summary import Summary, read_summary, summary_of
from xref.errors import XrefError


def shards_in(paths: Sequence[Path]) -> dict[Path, Summary]:
    """The latest run of each database, which must all be of one sweep."""
    shards = {path: read_summary(path) for path in paths}
    first = shards[paths[0]].run
    for path, shard in shards.items():
        if replace(shard.run.settings, shard=None) != replace(first.settings, shard=None):
            raise XrefError(f"{path} was swept with other flags than {paths[0]}")
        if other := environment_difference(first.environment, shard.run.environment):
            raise XrefError(f"{path} was swept with {other} as {paths[0]} was")
    return shards


def merge_shards(sources: Mapping[Path, Summary], destination: Store) -> Summary:
    shards = list(sources.values())
    settings = replace(shards[0].run.settings, shard=None)
    environments = [shard.run.environment for shard in shards]
    errors = sorted({error for each in environments for error in each.get("plugin_errors", ())})
    environment = {**environments[0], "plugin_errors": errors, "shards": len(shards)}
    # This machine may lack the plugins, and so plan less.
    planned = environment.get("units_in_all_shards") or len(batches_of(settings))
    run = destination.begin(settings, environment, planned)
    copied = set()
    for path, shard in sources.items():
        with opened(path) as store:
            for result in store.results(shard.run):
                if result.batch not in copied:
                    destination.add(run, result)
                    copied.add(result.batch)
    for name, finding in summary_of(destination, run).everything.items():
        theirs = [shard.everything[name] for shard in shards if name in shard.everything]
        reproduced = [f for f in theirs if f.reproduction and f.example == finding.example]
        if reproduced and reproduced[0].reproduction:
            destination.add_reproduction(run, name, reproduced[0].reproduction)
    is_finished = all(shard.run.finished for shard in shards)
    return summary_of(destination, destination.finish(run) if is_finished else run)
