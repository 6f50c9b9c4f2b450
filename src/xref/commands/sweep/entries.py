"""What a report lists: the findings that have one cause, together, and the holes."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from xref.base import dtypes
from xref.commands.sweep.records import Json
from xref.commands.sweep.sections import Section
from xref.commands.sweep.summary import Cell, Summary, SweepFinding
from xref.ops import catalogue
from xref.records.kinds import Kind
from xref.records.result import Status

# These say what was seen and not why, so they do not join the findings of different operators.
_SYMPTOMS = (
    Kind.CRASH,
    Kind.MEMORY,
    Kind.NAN_HANDLING,
    Kind.OUTPUT_COUNT,
    Kind.OUTPUT_SHAPE,
    Kind.PROPERTY,
    Kind.REFUSAL,
    Kind.TIMEOUT,
    Kind.WRONG_VALUE,
)
# Frameworks compute each of these by the other, so a fault of one shows in both.
_BUILT_ON = {
    "digamma_backward": "polygamma",
    "lgamma_backward": "digamma",
    "atanh": "log1p",
    "exp1": "expi",
    "lcm": "gcd",
    "logaddexp2": "logaddexp",
    "logaddexp2_backward": "logaddexp",
    "xlog1py": "log1p",
    "xlog1py_backward": "log1p",
}
_VARIANT = re.compile(r"^foreach_|_backward$|(?<=^unique)_.*|(?<=[a-z])[123]d")


@dataclass(frozen=True)
class Entry:
    """One reference's findings of one cause and section. The first stands for the rest."""

    findings: list[SweepFinding]

    @property
    def first(self) -> SweepFinding:
        return self.findings[0]

    @property
    def cells(self) -> set[Cell]:
        return {cell for finding in self.findings for cell in finding.own_cells}

    def to_json(self) -> Json:
        return {"section": self.first.section, "findings": [f.id for f in self.findings]}


@dataclass(frozen=True)
class Hole:
    """An operator's ordinary cases on which no reference is right, and what they do instead."""

    cells: set[Cell]
    cases: int
    findings: list[SweepFinding]


def entries_of(findings: Iterable[SweepFinding]) -> list[Entry]:
    """In the order of their first findings."""
    entries: dict[Hashable, Entry] = {}
    for finding in findings:
        cause = finding.section, finding.example.reference, _cause_of(finding)
        entries.setdefault(cause, Entry([])).findings.append(finding)
    return list(entries.values())


def holes_of(summary: Summary) -> list[Hole]:
    by_op: dict[str, dict[Cell, set[str]]] = {}
    for cell, keys in sorted(summary.unanswered.items()):
        if keys and cell[1] not in dtypes.SMALL_FLOATS:
            by_op.setdefault(cell[0], {})[cell] = keys
    ranked, holes = summary.ranked(), []
    for cells in by_op.values():
        shown = [f for f in ranked if any(f.planned.get(c, set()) & cells[c] for c in cells)]
        holes.append(Hole(set(cells), sum(map(len, cells.values())), shown))
    return sorted(holes, key=lambda hole: -hole.cases)


def _cause_of(finding: SweepFinding) -> Hashable:
    kind, name = finding.example.kind, finding.cell[0]
    operator = _VARIANT.sub("", _BUILT_ON.get(name, name))
    if finding.section is Section.DOCUMENTED:
        return finding.note
    known = catalogue.operators().get(name)  # a plugin's may not be loaded
    family = catalogue.family_of(known) if known else operator
    if finding.has_float32_digits:
        return "float32's digits", family
    if kind == Kind.SIGNED_ZERO and finding.section is Section.ORDINARY:
        return kind, family
    if finding.section is Section.NARROW and kind == Kind.WRONG_VALUE:
        return finding.status, Kind.ACCUMULATION
    if finding.case["attrs"].get("axis") == []:
        return finding.status, "no axes"
    # On ordinary input, only a fault of that very function can take a value out of range.
    is_out_of_range = kind in (Kind.OVERFLOW, Kind.UNDERFLOW)
    if kind not in _SYMPTOMS and not (is_out_of_range and finding.section is Section.ORDINARY):
        return finding.status, kind
    if finding.status is Status.UNSUPPORTED:
        return re.sub(r"\d+", "", finding.verdict.get("message", operator))
    return finding.status, operator
