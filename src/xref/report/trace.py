"""The calls of a model, in words."""

from collections.abc import Sequence
from pathlib import Path

from xref.base.calls import Site
from xref.commands.trace.results import Finding, TraceResult
from xref.commands.trace.saving import CASE_FILE, actual_file
from xref.records.kinds import Kind
from xref.records.result import Status
from xref.report import drift
from xref.report.check import diagnosis
from xref.report.comparison import describe_case
from xref.report.screen import Screen, option
from xref.report.verdict import counted, error_in_ulps

_MOST_MODULES = 4
_MOST_REASONS = 12


def heading(finding: Finding) -> str:
    site, verdict = finding.site, finding.answer.verdict
    who = "" if site.reference == "torch" else f"{site.reference}: "
    kind = f" ({verdict.kind})" if verdict.kind else ""
    return f"{who}{call_at(site)}: {verdict.status}{kind}"


def call_at(site: Site) -> str:
    return f"{site.op}{_inside(site)}"


def _inside(site: Site) -> str:
    if site.is_backward:
        return f" in the backward pass{' of ' * bool(site.module)}{site.module}"
    return f" in {site.module}" if site.module else ""


def details(finding: Finding) -> list[str]:
    lines = ", called from ".join(filter(None, [finding.site.library_line, finding.site.line]))
    found = [describe_case(finding.case) + f" at {lines}" * bool(lines), *diagnosis(finding.answer)]
    if (calls := sum(finding.sites.values())) > 1:
        found.append(f"{calls} calls fail like this{_modules(finding.modules)}.")
    return found


def _modules(modules: Sequence[str]) -> str:
    named = [name for name in modules if name]
    more = f" and {len(named) - _MOST_MODULES} more" * (len(named) > _MOST_MODULES)
    return f", in {', '.join(named[:_MOST_MODULES])}{more}" if named else ""


def check_command(finding: Finding) -> list[str]:
    """The words of the command that judges its saved output again, if it was saved."""
    if not (folder := finding.saved) or finding.kind == Kind.INPUT_CHANGED:  # no output shows that
        return []
    folder = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    outputs = enumerate(finding.answer.outputs)
    files = ("none" if x is None else folder / actual_file(n) for n, x in outputs)
    words = ["xref check", option("--case", folder / CASE_FILE)]
    return [*words, *(option("--actual", file) for file in files)]


def summary(result: TraceResult) -> str:
    wrong = sum(tally.statuses[Status.WRONG] for tally in result.tallies.values())
    counts = [f"{result.judged} judged", f"{wrong} wrong"]
    if left := result.calls - result.judged - result.repeats:
        counts.append(f"{left} not judged")
    if result.repeats:
        counts.append(f"{counted(result.repeats, 'repeat')} passed over")
    return f"{counted(result.calls, 'call')}: {', '.join(counts)}."


def unjudged_lines(result: TraceResult) -> list[str]:
    several = len({site.reference for site in result.tallies}) > 1
    lines = [
        f"{f'{name}: ' * several}{op}, {counted(sum(calls.values()), 'call')}"
        f"{_modules([*calls])}: {reason}"
        for (name, op, reason), calls in result.unjudged.items()
    ]
    more = [f"and {len(lines) - _MOST_REASONS} more, which --json lists"]
    return lines[:_MOST_REASONS] + more * (len(lines) > _MOST_REASONS)


def imprecise_line(finding: Finding) -> str:
    calls, error = sum(finding.sites.values()), error_in_ulps(finding.answer.verdict)
    return ", ".join(filter(None, [heading(finding), counted(calls, "call"), error]))


def lines_of(result: TraceResult, findings: Sequence[Finding]) -> list[str]:
    """For a failed assertion."""
    lines = []
    for finding in findings:
        command = " ".join(check_command(finding))
        lines += [heading(finding), *(f"  {x}" for x in [*details(finding), command] if x)]
    lines += drift.lines_of(result.drift) if result.drift else []
    return [*lines, *(f"Not judged: {line}" for line in unjudged_lines(result)), summary(result)]


def show_trace(screen: Screen, result: TraceResult) -> None:
    for finding in sorted(result.findings, key=lambda x: x.status is not Status.WRONG):
        screen.say(heading(finding), hang=2, style="bold red")
        screen.details(details(finding))
        if words := check_command(finding):
            screen.command(words)
        screen.blank()
    for title, lines in (
        ("Sound, but less accurate than they could be:", [*map(imprecise_line, result.imprecise)]),
        ("Not judged:", unjudged_lines(result)),
    ):
        if lines:
            screen.say(title)
            screen.details(lines)
            screen.blank()
    if result.drift:
        drift.show_drift(screen, result.drift)
    screen.say(summary(result), style="bold")
    if result.repeats:
        screen.say("Add --every-call to judge the repeats too.")
    if result.saved:
        screen.say(f"Saved {counted(result.saved, 'case')}.")
