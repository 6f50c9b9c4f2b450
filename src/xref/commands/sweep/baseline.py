"""What has changed since an earlier sweep, or against the findings that a team has accepted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from xref.commands.accepted import Changes, read_accepted, write_accepted
from xref.commands.sweep.records import reference_in
from xref.commands.sweep.store import is_database
from xref.commands.sweep.summary import Cell, Summary, SweepFinding, read_summary
from xref.errors import XrefError

ACCEPTED_FORMAT = 2  # 1 has no `cases` and no `references`
# The keys of the cases that show a finding, in each of its cells. None are known from format 1.
_Cases: TypeAlias = Mapping[Cell, set[str]]


@dataclass(frozen=True)
class Known:
    """A finding of a baseline, and where it was seen. Lists are kept as words between spaces."""

    reason: str = ""
    seen: Mapping[str, str] = field(default_factory=dict)  # each operator's dtypes
    cases: Mapping[str, str] = field(default_factory=dict)  # the keys, under "operator dtype"

    @classmethod
    def of(cls, cases: _Cases, reason: str = "") -> "Known":
        seen: dict[str, list[str]] = {}
        for op, dtype in sorted(cases):
            seen.setdefault(op, []).append(dtype)
        keys = {" ".join(c): " ".join(sorted(cases[c])) for c in sorted(cases) if cases[c]}
        return cls(reason, {op: " ".join(dtypes) for op, dtypes in seen.items()}, keys)

    @property
    def by_cell(self) -> _Cases:
        return {
            (op, dtype): set(self.cases.get(f"{op} {dtype}", "").split())
            for op, dtypes in self.seen.items()
            for dtype in dtypes.split()
        }


@dataclass(frozen=True)
class Baseline:
    accepted: Mapping[str, Known] = field(default_factory=dict)
    references: set[str] = field(default_factory=set)  # those that ran, with findings or without


def read_baseline(path: Path) -> Baseline:
    if is_database(path):
        summary = read_summary(path, finished=True)
        return Baseline({f.id: Known.of(f.planned) for f in summary.findings}, summary.references)
    baseline = read_accepted(path, "sweep", (1, ACCEPTED_FORMAT), Baseline)
    baseline.references.update(map(reference_in, baseline.accepted))
    return baseline


def changes_since(baseline: Baseline, summary: Summary) -> Changes:
    changes = Changes()
    now = {finding.id: finding for finding in summary.findings}
    changes.new.extend(name for name in now if name not in baseline.accepted)
    for name, known in baseline.accepted.items():
        before = known.by_cell
        left = _not_fixed(name, before, summary)
        if name not in now:
            is_fixed = before and not left and name not in summary.everything
            (changes.fixed if is_fixed else changes.not_run).append(name)
        elif _has_spread(now[name], before):
            changes.changed.append(name)
            changes.spread.append(name)
        elif before.keys() - left.keys() - now[name].cells.keys():
            changes.changed.append(name)
    return changes


def accept(summary: Summary, path: Path, reason: str) -> Changes:
    """Adds the new findings to the file and drops the fixed ones. The rest keep their reasons."""
    if path.exists() and is_database(path):
        raise XrefError(f"{path} is a database, not an accepted-findings file")
    baseline = read_baseline(path) if path.exists() else Baseline()
    changes, accepted = changes_since(baseline, summary), dict(baseline.accepted)
    for finding in summary.findings:
        known = accepted.get(finding.id, Known(reason))
        cases = dict(known.by_cell)
        if finding.is_repeatable:
            cases = _not_fixed(finding.id, cases, summary)
        cases |= {cell: keys | cases.get(cell, set()) for cell, keys in finding.planned.items()}
        accepted[finding.id] = Known.of(cases, known.reason)
    references = sorted(baseline.references | summary.references)
    kept = {name: known for name, known in accepted.items() if name not in changes.fixed}
    write_accepted(path, {"schema": ACCEPTED_FORMAT, "references": references}, kept)
    return changes


def _has_spread(finding: SweepFinding, before: _Cases) -> bool:
    return any(
        cell not in before or (finding.is_repeatable and before[cell] and keys - before[cell])
        for cell, keys in finding.planned.items()
    )


def _not_fixed(name: str, before: _Cases, summary: Summary) -> dict[Cell, set[str]]:
    """Only a case that ran and was right is taken away."""
    if not _was_looked_for(name, summary):
        return dict(before)
    reference, left = reference_in(name), {}
    for cell, keys in before.items():
        remaining = keys - summary.right_cases(cell, reference)
        if summary.run.settings.every_shape and summary.is_whole(cell) and cell in summary.ran:
            remaining &= summary.ran[cell]  # the others are in no plan any more
        if remaining or not (keys or summary.is_all_right(cell, reference)):
            left[cell] = remaining
    return left


def _was_looked_for(name: str, summary: Summary) -> bool:
    settings = summary.run.settings
    if "/nondeterministic/" in name:
        return settings.repeat > 1
    return len(settings.threads) > 1 if "/thread_count/" in name else True
