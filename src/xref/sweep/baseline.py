"""What has changed since an earlier sweep, or against the findings that a team has accepted."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from xref.errors import XrefError
from xref.files.output import write_text
from xref.sweep.records import reference_in
from xref.sweep.store import is_database
from xref.sweep.summary import Cell, Finding, Summary, read_summary

ACCEPTED_FORMAT = 1


@dataclass(frozen=True)
class Known:
    """A finding of a baseline, and where it was seen: each operator's dtypes, between spaces."""

    reason: str = ""
    seen: Mapping[str, str] = field(default_factory=dict)

    @property
    def cells(self) -> set[Cell]:
        return {(op, dtype) for op, dtypes in self.seen.items() for dtype in dtypes.split()}


@dataclass(frozen=True)
class Changes:
    new: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # it shows in other operators or dtypes now
    not_run: list[str] = field(default_factory=list)


def read_baseline(path: Path) -> dict[str, Known]:
    if is_database(path):
        return {
            finding.id: _known(finding) for finding in read_summary(path, finished=True).findings
        }
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
        if not isinstance(document, dict) or "accepted" not in document:
            raise XrefError("neither a sweep's database nor an accepted-findings file")
        if document.get("schema") != ACCEPTED_FORMAT:
            raise XrefError(f"its format {document.get('schema')!r} is not known to this xref")
        return msgspec.convert(document["accepted"], dict[str, Known])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise XrefError(f"{path}: {error}") from None


def changes_since(baseline: Mapping[str, Known], summary: Summary) -> Changes:
    changes = Changes()
    now = {finding.id: finding for finding in summary.findings}
    changes.new.extend(name for name in now if name not in baseline)
    for name, known in baseline.items():
        reference = reference_in(name)
        rerun = {cell for cell in known.cells if summary.has_run(cell, reference)}
        if name in now:
            if now[name].planned_cells - known.cells or rerun - now[name].cells:
                changes.changed.append(name)
        elif rerun and rerun == known.cells and _was_looked_for(name, summary):
            changes.fixed.append(name)
        else:
            changes.not_run.append(name)
    return changes


def accept(summary: Summary, path: Path, reason: str) -> Changes:
    """Adds the new findings to the file and drops the fixed ones. The rest keep their reasons."""
    if path.exists() and is_database(path):
        raise XrefError(f"{path} is a database, not an accepted-findings file")
    accepted = read_baseline(path) if path.exists() else {}
    changes = changes_since(accepted, summary)
    for finding in summary.findings:
        before = accepted.get(finding.id, Known(reason))
        unvisited = {c for c in before.cells if not summary.has_run(c, finding.example.reference)}
        accepted[finding.id] = _known(finding, before.reason, unvisited)
    entries = {name: vars(accepted[name]) for name in sorted(accepted.keys() - changes.fixed)}
    document = {"schema": ACCEPTED_FORMAT, "accepted": entries}
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n", replacing=True)
    return changes


def _known(finding: Finding, reason: str = "", more: set[Cell] | None = None) -> Known:
    seen: dict[str, list[str]] = {}
    for op, dtype in sorted(finding.planned_cells | (more or set())):
        seen.setdefault(op, []).append(dtype)
    return Known(reason, {op: " ".join(dtypes) for op, dtypes in seen.items()})


def _was_looked_for(name: str, summary: Summary) -> bool:
    settings = summary.run.settings
    if "/nondeterministic/" in name:
        return settings.repeat > 1
    return len(settings.threads) > 1 if "/thread_count/" in name else True
