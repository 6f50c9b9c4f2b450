"""Audits in words."""

from collections import Counter
from collections.abc import Iterator

from xref.commands.accepted import Changes
from xref.commands.audit import Audit, AuditFinding, AuditVerdict, Severity
from xref.commands.audit.findings import Basis
from xref.commands.audit.gate.outcome import AuditOutcome
from xref.commands.audit.gate.versions import Versions
from xref.engine.golden.script import PLAIN
from xref.records.case import Case
from xref.records.result import Worst
from xref.report.comparison import describe_case
from xref.report.screen import Screen
from xref.report.verdict import counted, digits_to_differ, number

_MOST_VALUES_SHOWN = 12
_BASES: dict[Basis, str] = {
    "exact": "against the operator's meaning",
    "traced": "its own arithmetic only",
    "ran": "only for crashes and the outputs' form",
}
_COLOURS = {
    AuditVerdict.PASS: "bold green",
    AuditVerdict.FAIL: "bold red",
    AuditVerdict.NOT_JUDGED: "bold yellow",
}


def show_audit(screen: Screen, audit: Audit, notes_in_full: bool) -> None:
    """Without `notes_in_full`, the notes and the waived defects are only counted."""
    screen.line(f"{audit.verdict.upper()} {place(audit)}", style=_COLOURS[audit.verdict])
    for line in facts(audit):
        screen.say(line, indent=2, hang=2)
    folded: dict[Severity, Counter[str]] = {}
    for finding in audit.findings:
        if notes_in_full or finding.severity is Severity.DEFECT:
            _show_finding(screen, audit, finding)
        else:
            folded.setdefault(finding.severity, Counter())[finding.kind] += 1
    for severity, kinds in folded.items():
        label = "notes" if severity is Severity.NOTE else "waived"
        screen.say(f"{label}: {_tally(kinds)}", indent=2, hang=2, style="dim")


def show_summary(screen: Screen, outcome: AuditOutcome, notes_in_full: bool) -> None:
    changes = outcome.changes or Changes()
    if outcome.audits:
        screen.blank()
    for state, names in {
        "new": changes.new,
        "spread": changes.spread,
        "fixed": changes.fixed,
    }.items():
        for name in names:
            screen.line(f"{state:<7}{name}")
    if len(outcome.audits) != 1 or outcome.changes:
        for line in headline(outcome).splitlines():
            screen.say(line, style="bold")
    for line in remarks(outcome):
        screen.say(line)
    findings = (finding for audit in outcome.audits for finding in audit.findings)
    if not notes_in_full and any(f.severity is not Severity.DEFECT for f in findings):
        screen.say("Add --notes to read the notes and the waived defects in full.")


def place(audit: Audit) -> str:
    return audit.file + (f":{audit.function}" if audit.function else "")


def facts(audit: Audit) -> Iterator[str]:
    """What the verdict rests on, and what it leaves open."""
    if audit.cases:
        held_to = f", required in {', '.join(audit.dtypes)}" if audit.dtypes else ""
        yield f"{audit.op or audit.name}: {counted(audit.cases, 'case')}{held_to}"
    if audit.basis:
        yield f"basis: {audit.basis} ({_BASES[audit.basis]})"
    if audit.untested:
        listed = (f"{what} {', '.join(names)}" for what, names in audit.untested.items())
        yield f"untested: {'; '.join(listed)}"
    if audit.reason:
        yield f"Values not judged: {audit.reason.rstrip('.')}."
    if audit.excuse:
        yield f"Waived: {audit.excuse}"


def headline(outcome: AuditOutcome) -> str:
    if not outcome.audits:
        return f"No golden has changed since {outcome.changed_since}."
    verdicts = Counter(audit.verdict for audit in outcome.audits)
    text = counted(len(outcome.audits), "golden")
    text += f" changed since {outcome.changed_since}" if outcome.changed_since else ""
    text += f": {', '.join(f'{verdicts[verdict]} {verdict}' for verdict in AuditVerdict)}."
    if changes := outcome.changes:
        text += f"\nAgainst the baseline: {len(changes.new)} new, {len(changes.spread)} spread, "
        text += f"{len(changes.fixed)} fixed."
    return text


def remarks(outcome: AuditOutcome) -> Iterator[str]:
    audits = outcome.audits
    if len(audits) > 1:
        if bases := Counter(audit.basis for audit in audits if audit.basis):
            yield f"By basis: {', '.join(f'{bases[basis]} {basis}' for basis in _BASES)}."
        notes = Counter(f.kind for a in audits for f in a.findings if f.severity is Severity.NOTE)
        if notes:
            yield f"{counted(notes.total(), 'note')}: {_tally(notes)}."
    if outcome.changes and outcome.changes.fixed:
        yield "`xref accept` drops the fixed ones from the baseline, so that they cannot return."
    if outcome.unreadable:
        yield unreadable(outcome)
    if used := {name for audit in audits for name in audit.versions}:
        yield f"Run with {spelt({n: v for n, v in outcome.versions.items() if n in used})}."
    if not outcome.versions["numpy"].startswith("1.") and any(a.level != PLAIN for a in audits):
        yield "TTK has NumPy 1, on which a golden may act otherwise: name its Python in --python."


def unreadable(outcome: AuditOutcome) -> str:
    return f"Of --cases, {outcome.unreadable} could not be read."


def spelt(versions: Versions) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def heading(finding: AuditFinding) -> str:
    spread = f", in {counted(finding.count, 'case')}" if finding.case else ""
    spread += f" ({', '.join(finding.dtypes)})" if finding.dtypes else ""
    return f"{finding.severity}: {finding.status}, {finding.kind}{spread}"


def details(audit: Audit, finding: AuditFinding) -> Iterator[tuple[str, str]]:
    """Each line with its label."""
    if finding.line:
        yield "at", f"{audit.file}:{finding.line}"
    if finding.code:
        yield "", finding.code
    if finding.case:
        yield "case", describe_case(finding.case)
        if values := _values(finding.case):
            yield "", values
    for line in [*finding.evidence, *([_element(finding.worst)] if finding.worst else [])]:
        yield "seen", line
    # xref cannot tell which results another release would change, so each names its own.
    if libraries := {name: v for name, v in audit.versions.items() if name != "xref"}:
        yield "with", spelt(libraries)
    if finding.severity is Severity.WAIVED and finding.excuse:
        yield "waived", finding.excuse
    elif finding.excuse:
        yield "a note", f"as {finding.excuse}"
    yield "advice", finding.advice


def _show_finding(screen: Screen, audit: Audit, finding: AuditFinding) -> None:
    screen.blank()
    screen.say(heading(finding), 2, 2, "red" if finding.severity is Severity.DEFECT else "yellow")
    screen.say(finding.message, indent=4)
    for label, text in details(audit, finding):
        if label == "at":
            screen.line(f"    {label:<8}{text}")
        else:
            screen.say(f"{label:<8}{text}", indent=4, hang=8)


def _tally(kinds: Counter[str]) -> str:
    return ", ".join(f"{kind}" + f" ({n})" * (n > 1) for kind, n in kinds.most_common())


def _values(case: Case) -> str:
    shown = []
    for tensor in case.tensors():
        if tensor.fill is not None and tensor.size == 1:
            shown.append(f"[{number(tensor.fill)}]")
        elif tensor.fill is not None:
            shown.append(f"all {number(tensor.fill)}")
        elif tensor.values is not None and tensor.size <= _MOST_VALUES_SHOWN:
            shown.append(f"[{', '.join(map(number, tensor.values))}]")
        else:
            return ""
    return " and ".join(shown)


def _element(worst: Worst) -> str:
    digits = digits_to_differ(worst)
    place = f"output {worst.output} " * bool(worst.output) + f"at {list(worst.index)}"
    return (
        f"{number(worst.actual, digits)} {place}, where {number(worst.expected, digits)} is right"
    )
