"""A sweep as one page that works offline. Its script draws everything from the data, as text."""

from dataclasses import asdict
from typing import Any

from xref.base import dtypes
from xref.commands.sweep.baseline import Changes
from xref.commands.sweep.outcome import SweepOutcome
from xref.commands.sweep.summary import Summary, SweepFinding
from xref.report import sweep as words
from xref.report.pages import render

_COUNTS = ("cases", "ok", "usable", "wrong", "missing")


def sweep_page(summary: Summary, outcome: SweepOutcome) -> str:
    changes = outcome.changes
    states = {
        name: state for state, names in asdict(changes or Changes()).items() for name in names
    }
    coverage: dict[str, dict[str, Any]] = {}
    for (op, dtype), by_reference in sorted(summary.coverage.items()):
        counts = {name: [found[key] for key in _COUNTS] for name, found in by_reference.items()}
        coverage.setdefault(op, {})[dtype] = counts
    present = {dtype for _, dtype in summary.coverage}
    environment = summary.run.environment
    data = {
        "headline": words.headline(summary, changes),
        "caveats": list(words.caveats(summary, outcome)),
        "started": summary.run.started,
        "machine": "xref {xref}, {platform}, {cpus} cores".format_map(environment),
        "references": {name: found["version"] for name, found in environment["references"].items()},
        "dtypes": [dtype for dtype in dtypes.ALL if dtype in present],
        "coverage": coverage,
        "holes": summary.holes,
        "findings": [_described(f, states.get(f.id, "")) for f in summary.findings],
        "imprecise": [_described(finding, "") for finding in summary.imprecise],
        "differences": list(words.only_in_one(summary)),
        "fixed": changes.fixed if changes else [],
    }
    return render("sweep.html", words.MARK, title=words.TITLE, data=data)


def _described(finding: SweepFinding, state: str) -> dict[str, Any]:
    cells: dict[str, list[str]] = {}
    for op, dtype in sorted(finding.cells):
        cells.setdefault(op, []).append(dtype)
    return {
        "id": finding.id,
        "state": state,
        "reference": finding.example.reference,
        "status": finding.status,
        "count": finding.count,
        "ordinary": finding.ordinary,
        "cells": cells,
        "reach": words.reach(finding),
        "evidence": words.evidence(finding),
        "command": words.command_for(finding),
        "script": finding.reproduction and finding.reproduction.script,
    }
