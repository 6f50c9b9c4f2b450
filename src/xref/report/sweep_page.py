"""A sweep as one page that works offline. Its script draws everything from the data, as text."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from xref.base import dtypes
from xref.commands.sweep.entries import Entry, entries_of, holes_of
from xref.commands.sweep.history import Night
from xref.commands.sweep.outcome import SweepOutcome
from xref.commands.sweep.sections import Section
from xref.commands.sweep.summary import Cell, Summary, SweepFinding
from xref.records.result import Status
from xref.report import finding as words
from xref.report.pages import render
from xref.report.sweep import (
    ALL_HOLES,
    HOLES,
    MARK,
    TITLE,
    TITLES,
    all_holes,
    caveats,
    headline,
    news,
    only_in_one,
)

_LONGEST_COMMAND = 500  # one that lists hundreds of values is left to `xref report --finding`
# Of a composition's findings, the map draws only wrong answers and crashes apart.
_AS_ANY_ROUTE = {
    Status.UNSUPPORTED: Section.REFUSAL,
    Status.DIFFERS: Section.CONVENTION,
    Status.ACCEPTS_INVALID: Section.CONVENTION,
}


def sweep_page(summary: Summary, outcome: SweepOutcome) -> str:
    findings = [*summary.findings, *summary.imprecise]
    entries, environment = entries_of(findings), summary.run.environment
    present = {dtype for _, dtype in summary.coverage}

    def part(title: str, listed: Sequence[Entry], **how: bool) -> dict[str, Any]:
        return {"title": title, "entries": list(map(_entry, listed)), **how}

    def among(names: Sequence[str]) -> list[Entry]:
        chosen = set(names)
        return entries_of(finding for finding in findings if finding.id in chosen)

    holes = [
        {"reach": words.reach(h.cells), "cells": _by_op(h.cells), "cases": h.cases}
        | {"findings": [finding.id for finding in h.findings]}
        for h in holes_of(summary)
    ]
    parts = [part(title, among(names), labelled=True) for title, names in news(outcome)]
    parts.append({"title": HOLES, "holes": holes})
    for section, title in TITLES.items():
        own = [entry for entry in entries if entry.first.section is section]
        parts.append(part(title, own, folded=section.is_folded))
    parts.append({"title": ALL_HOLES, "rows": all_holes(summary), "folded": True})
    data = {
        "headline": headline(summary, outcome.changes),
        "caveats": list(caveats(summary, outcome)),
        "started": summary.run.started,
        "machine": "xref {xref}, {platform}, {cpus} cores".format_map(environment),
        "references": {name: found["version"] for name, found in environment["references"].items()},
        "dtypes": [dtype for dtype in dtypes.ALL if dtype in present],
        "coverage": _coverage(summary, findings),
        "findings": {finding.id: _described(finding) for finding in findings},
        "parts": parts,
        "differences": [part(t, among(ids), labelled=True) for t, ids in only_in_one(summary)],
        "fixed": outcome.changes.fixed if outcome.changes else [],
        "trend": list(map(_night, outcome.history)),
    }
    return render("sweep.html", MARK, title=TITLE, data=data)


def _by_op(cells: Collection[Cell]) -> dict[str, list[str]]:
    by_op: dict[str, list[str]] = {}
    for op, dtype in sorted(cells):
        by_op.setdefault(op, []).append(dtype)
    return by_op


def _entry(entry: Entry) -> dict[str, Any]:
    return {"reach": words.reach(entry.cells), "findings": [f.id for f in entry.findings]}


def _described(finding: SweepFinding) -> dict[str, Any]:
    labels = {s: [c for c, own in finding.cells.items() if own is s] for s in Section}
    command = words.command_for(finding)
    return {
        "reference": finding.example.reference,
        "label": words.LABELS[finding.section],
        "count": finding.count,
        "ordinary": finding.ordinary,
        "cells": {words.LABELS[s]: _by_op(cells) for s, cells in labels.items() if cells},
        "quoted": shlex.quote(finding.id),
        "reach": words.reach(finding.own_cells),
        "symptom": words.symptom(finding),
        "caution": words.caution(finding),
        "evidence": words.evidence(finding),
        "command": command if len(command) <= _LONGEST_COMMAND else None,
        "script": finding.reproduction and finding.reproduction.script,
    }


def _coverage(summary: Summary, findings: Sequence[SweepFinding]) -> dict[str, dict[str, Any]]:
    """By operator, dtype and reference: its state on the map, its counts and its right routes."""
    seen: dict[tuple[Cell, str], set[Section]] = {}
    for finding in findings:
        for cell, section in finding.cells.items():
            is_composed = section is Section.COMPOSITION
            drawn = _AS_ANY_ROUTE.get(finding.status, section) if is_composed else section
            seen.setdefault((cell, finding.example.reference), set()).add(drawn)
    holes = {cell for hole in holes_of(summary) for cell in hole.cells}
    coverage: dict[str, dict[str, Any]] = {}
    for cell, by_reference in sorted(summary.coverage.items()):
        coverage.setdefault(cell[0], {})[cell[1]] = {
            name: [
                "hole" if not name and cell in holes else _state(n, seen.get((cell, name), set())),
                *(n[count] for count in ("cases", "ok", "usable")),
                _steps_in(summary.right_by.get((cell, name), ())),
            ]
            for name, n in by_reference.items()
        }
    return coverage


def _steps_in(routes: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(step for route in routes for step in route.split("+")))


def _state(counts: Counter[str], sections: set[Section]) -> str:
    is_mended = counts["usable"] == counts["cases"]
    states = {
        "absent": counts["missing"] == counts["cases"],
        "bad": Section.ORDINARY in sections or Section.NARROW in sections,
        "crash": Section.CRASH in sections,
        "none": not counts["usable"],
        "extreme": Section.EXTREME in sections,
        "composed": Section.COMPOSITION in sections,
        "meant": Section.DOCUMENTED in sections,
        "helped": Section.REFUSAL in sections and is_mended,
        "differs": Section.CONVENTION in sections and Section.REFUSAL not in sections,
        "partial": not is_mended,
    }
    otherwise = "helped" if counts["ok"] < counts["cases"] else "good"
    return next((state for state, holds in states.items() if holds), otherwise)


def _night(night: Night) -> dict[str, Any]:
    references = night.run.environment["references"]
    counts = night.by_section
    return {
        "started": night.run.started,
        "versions": [f"{name} {found['version']}" for name, found in references.items()],
        "cases": night.outline.cases,
        "holes": night.outline.holes,
        "ordinary": counts[Section.ORDINARY] + counts[Section.NARROW],
        "crashes": counts[Section.CRASH],
        "findings": len(night.outline.findings),
        "new": len(night.new) if night.since else None,
        "gone": night.gone if night.since else None,
    }
