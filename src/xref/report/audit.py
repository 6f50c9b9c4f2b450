"""Audits in words."""

from collections import Counter
from collections.abc import Sequence

from xref.commands.audit import Audit, AuditFinding, AuditVerdict, Severity
from xref.records.case import Case
from xref.records.result import Worst
from xref.report.comparison import describe_case
from xref.report.screen import Screen
from xref.report.verdict import counted, digits_to_differ, number

_MOST_VALUES_SHOWN = 12
_COLOURS = {
    AuditVerdict.PASS: "bold green",
    AuditVerdict.FAIL: "bold red",
    AuditVerdict.NOT_JUDGED: "bold yellow",
}


def show_audit(screen: Screen, audit: Audit, notes_in_full: bool) -> None:
    place = audit.file + (f":{audit.function}" if audit.function else "")
    screen.say(f"{audit.verdict.upper()} {place}", hang=2, style=_COLOURS[audit.verdict])
    if audit.op and audit.cases:
        held_to = f", required in {', '.join(audit.dtypes)}" if audit.dtypes else ""
        screen.say(f"{audit.op}: {counted(audit.cases, 'case')}{held_to}", indent=2, hang=2)
    elif audit.cases:
        screen.say(f"Run for crashes on {counted(audit.cases, 'row')} of its CSV.", indent=2)
    if audit.reason:
        screen.say(f"Values not judged: {audit.reason.rstrip('.')}.", indent=2, hang=2)
    if audit.excuse:
        screen.say(f"Waived: {audit.excuse}", indent=2, hang=2)
    brief = [f for f in audit.findings if f.severity is Severity.NOTE and not notes_in_full]
    for finding in audit.findings:
        if finding not in brief:
            _show_finding(screen, audit, finding)
    if brief:
        kinds = dict.fromkeys(finding.kind for finding in brief)
        screen.say(f"notes: {', '.join(kinds)}", indent=2, hang=2, style="dim")


def show_summary(screen: Screen, audits: Sequence[Audit], notes_in_full: bool) -> None:
    verdicts = Counter(audit.verdict for audit in audits)
    counts = ", ".join(f"{verdicts[outcome]} {outcome}" for outcome in AuditVerdict)
    screen.blank()
    screen.say(f"{counted(len(audits), 'golden')}: {counts}.", style="bold")
    if not notes_in_full and any(f.severity is Severity.NOTE for a in audits for f in a.findings):
        screen.say("Add --notes to read the notes in full.")


def _show_finding(screen: Screen, audit: Audit, finding: AuditFinding) -> None:
    def say(label: str, text: str) -> None:
        screen.say(f"{label:<8}{text}", indent=4, hang=8)

    screen.blank()
    spread = f", in {counted(finding.count, 'case')}" if finding.case else ""
    spread += f" ({', '.join(finding.dtypes)})" if finding.dtypes else ""
    style = "red" if finding.severity is Severity.DEFECT else "yellow"
    screen.say(f"{finding.severity}: {finding.status}, {finding.kind}{spread}", 2, 2, style)
    screen.say(finding.message, indent=4)
    if finding.line:
        say("at", f"{audit.file}:{finding.line}")
    if finding.code:
        say("", finding.code)
    if finding.case:
        say("case", describe_case(finding.case))
        if values := _values(finding.case):
            say("", values)
    for line in [*finding.evidence, *([_element(finding.worst)] if finding.worst else [])]:
        say("seen", line)
    if finding.severity is Severity.WAIVED and finding.excuse:
        say("waived", finding.excuse)
    elif finding.excuse:
        say("a note", f"as {finding.excuse}")
    say("advice", finding.advice)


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
