"""Whether a sweep has passed. The exit code and every report take it from here."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xref.commands.accepted import Changes
from xref.commands.sweep.baseline import Baseline, changes_since
from xref.commands.sweep.history import Night
from xref.commands.sweep.records import Json
from xref.commands.sweep.summary import Summary


@dataclass(frozen=True)
class SweepOutcome:
    changes: Changes | None  # against the baseline, if there is one
    failing: list[str]  # the ids of findings
    problems: list[str]  # why its results are not to be relied on
    history: Sequence[Night] = ()  # it ends with this run, and fails nothing

    @property
    def passed(self) -> bool:
        return not (self.failing or self.problems)


def outcome_of(
    summary: Summary, baseline: Baseline | None, strict: bool, history: Sequence[Night] = ()
) -> SweepOutcome:
    changes = changes_since(baseline, summary) if baseline else None
    failing = [*changes.new, *changes.spread] if changes else []
    if strict:
        failing = [finding.id for finding in summary.findings]
    return SweepOutcome(changes, failing, list(problems_of(summary, baseline, strict)), history)


def problems_of(
    summary: Summary, baseline: Baseline | None = None, strict: bool = False
) -> Iterator[str]:
    run = summary.run
    cells = run.planned_batches // len(run.settings.stages)
    if files := run.environment.get("case_files"):
        cells = files["pairs" if run.settings.shard else "pairs_in_all_shards"]
    if not run.finished:
        yield "The sweep, or one of its shards, has not finished."
    elif len(summary.stages) < cells:
        yield (
            f"{cells - len(summary.stages)} of {cells} pairs of operator and dtype had no case: "
            "a shard is missing, or the budget is too short."
        )
    elif strict and summary.left_out:
        yield "The budget left out a part of the plan."
    elif not (summary.has_answers or summary.errors or run.settings.shard):
        yield "No reference has a route for any of these cases."
    references = run.environment["references"]
    expected = baseline.references if baseline else set()
    for name, found in references.items():
        is_needed = run.settings.references_were_named or name in expected
        if not found["available"] and (is_needed or not _is_not_installed(found)):
            yield f"{name} was unavailable: {found['error']}"
    for name in () if run.settings.references_were_named else sorted(expected - references.keys()):
        yield f"The baseline has the reference {name}, which did not run; choose with --refs."
    yield from run.environment.get("plugin_errors", ())
    if summary.errors:
        count, first = len(summary.errors), min(summary.errors)
        yield f"xref or an adapter failed {count} times, first in {first}"


def _is_not_installed(found: Json) -> bool:
    """As opposed to installed and broken."""
    missing = re.fullmatch(r"ModuleNotFoundError: No module named '(\w+)'", found["error"])
    return bool(missing and missing[1] in found.get("install", "").rpartition(" install ")[2])
