"""A sweep on the terminal, as a Markdown job summary, as JUnit XML and as a page."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import permutations
from typing import Any

from xref.base import dtypes
from xref.commands.accepted import Changes
from xref.commands.sweep.outcome import SweepOutcome
from xref.commands.sweep.summary import Summary, SweepFinding
from xref.records.case import Case
from xref.report.comparison import describe_case
from xref.report.junit import mark_of, suite, test
from xref.report.pages import render
from xref.report.repeat import repeat_command
from xref.report.screen import Screen, harmless, option

TITLE = "xref sweep"
MARK = mark_of(TITLE)
_MOST_ON_SCREEN = 15
_MOST_IN_MARKDOWN = 40
_COUNTS = ("cases", "ok", "usable", "wrong", "missing")


def headline(summary: Summary, changes: Changes | None) -> str:
    by_status = Counter(finding.status for finding in summary.findings)
    counts = ", ".join(f"{count} {status}" for status, count in by_status.items())
    text = f"{summary.cases:,} cases, {len(summary.findings)} findings"
    text += f" ({counts})" if counts else ""
    if changes:
        text += f". Against the baseline: {len(changes.new)} new, {len(changes.spread)} spread, "
        text += f"{len(changes.fixed)} fixed, {len(changes.reduced)} reduced, "
        text += f"{len(changes.not_run)} not run"
    return text + "."


def caveats(summary: Summary, outcome: SweepOutcome) -> Iterator[str]:
    yield from (f"Failed: {problem}" for problem in outcome.problems)
    if summary.resumed_batches:
        yield f"It was resumed: {summary.resumed_batches} batches are from an earlier command."
    if summary.left_out:
        yield _left_out(summary)
    for name, found in summary.run.environment["references"].items():
        if not found["available"] and not any(found["error"] in p for p in outcome.problems):
            yield f"{name} was unavailable: {found['error']}"
    for pair in summary.differences:
        if not any(pair.values()):
            yield f"{' and '.join(pair)} have the same findings."
    if summary.unconfirmed:
        yield f"{len(summary.unconfirmed)} more do not count, as a fresh worker did not show them."
    if summary.imprecise:
        yield f"{len(summary.imprecise)} groups of imprecise results are listed apart."


def _left_out(summary: Summary) -> str:
    short = sum(len(stages) < 2 for stages in summary.stages.values())
    why = "within the budget, or by these shards" if summary.run.finished else "yet"
    return (
        f"{summary.left_out} of the plan's {summary.run.planned_batches} batches were not run "
        f"{why}. {short} pairs of operator and dtype had only their first case."
    )


def reach(finding: SweepFinding) -> str:
    def few(names: Sequence[str], plural: str) -> str:
        return ", ".join(names) if len(names) <= 3 else f"{len(names)} {plural}"

    return f"{few(finding.ops, 'operators')}; {few(finding.dtypes, 'dtypes')}"


def evidence(finding: SweepFinding) -> list[str]:
    verdict, case = finding.verdict, Case.from_json(finding.case)
    lines = [describe_case(case), *(verdict[key] for key in ("cause", "message") if key in verdict)]
    if worst := verdict.get("worst"):
        given = "".join(f"{name} = {value}, " for name, value in worst["inputs"].items())
        lines.append(
            f"At {worst['index']}: {given}expected {worst['expected']}, got {worst['actual']}."
        )
    return lines


def command_for(finding: SweepFinding) -> str:
    words = repeat_command(Case.from_json(finding.case))
    return " ".join([*words, option("--refs", finding.example.reference)])


def only_in_one(summary: Summary) -> Iterator[tuple[str, list[str]]]:
    """What has changed between two references that run one framework."""

    def called(name: str) -> str:
        return f"{name} ({summary.run.environment['references'][name]['version']})"

    for pair in summary.differences:
        for name, other in permutations(pair):
            yield f"In {called(name)} but not in {called(other)}", pair[name]


def _sections(
    summary: Summary, changes: Changes | None
) -> Iterator[tuple[str, Sequence[str], list[Sequence[str]]]]:
    """Titles, headers and rows. Against a baseline, only what has changed is listed."""

    def rows(names: Sequence[str]) -> list[Sequence[str]]:
        return [(name, reach(summary.everything[name])) for name in names]

    if changes:
        yield "New", ("finding", "in"), rows(changes.new)
        yield "Spread to more cases", ("finding", "now in"), rows(changes.spread)
        yield "Fixed", ("finding",), [(name,) for name in changes.fixed]
        yield "Reduced", ("finding", "now in"), rows(changes.reduced)
    else:
        yield "Findings", ("finding", "in"), rows([finding.id for finding in summary.findings])
    for title, names in only_in_one(summary):
        yield title, ("finding", "in"), rows(names)
    holes: list[Sequence[str]] = [
        (hole["op"], hole["dtype"], hole["shape"], f"{hole['cases']} of {hole['of']}")
        for hole in summary.holes
    ]
    yield "No reference is right", ("operator", "dtype", "shapes", "cases"), holes


def show_sweep(screen: Screen, summary: Summary, outcome: SweepOutcome) -> None:
    changes = outcome.changes
    screen.say(headline(summary, changes), style="bold")
    for title, header, rows in _sections(summary, changes):
        if rows:
            screen.blank()
            shown = f", the first {_MOST_ON_SCREEN} of {len(rows)}" * (len(rows) > _MOST_ON_SCREEN)
            screen.say(f"{title}{shown}:")
            screen.table(header, rows[:_MOST_ON_SCREEN])
    screen.blank()
    for caveat in caveats(summary, outcome):
        screen.say(caveat, hang=2)
    screen.say("`xref report --html FILE` shows everything, and `--finding ID` prints a script.")


def markdown(summary: Summary, outcome: SweepOutcome) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&#~!$@])", r"\\\1", " ".join(harmless(text).split()))

    changes = outcome.changes
    lines = [MARK, f"## {TITLE}", "", plain(headline(summary, changes)), ""]
    lines += [f"- {plain(caveat)}" for caveat in caveats(summary, outcome)]
    for title, header, rows in _sections(summary, changes):
        if rows:
            lines += ["", f"### {title} ({len(rows)})", ""]
            table = [header, ["---"] * len(header), *rows[:_MOST_IN_MARKDOWN]]
            lines += [f"| {' | '.join(map(plain, row))} |" for row in table]
    return "\n".join(lines) + "\n"


def junit(summary: Summary, outcome: SweepOutcome) -> str:
    """It has a failure or an error exactly when the exit code is 1."""
    tests = [test("sweep", f"{summary.cases} cases ran")] * (not outcome.problems)
    for number, problem in enumerate(outcome.problems, 1):
        tests.append(test("sweep", f"problem {number}", "error", problem))
    if summary.left_out:
        tests.append(test("sweep", "the rest of the plan", "skipped", _left_out(summary)))
    changes, failing = outcome.changes or Changes(), set(outcome.failing)
    for finding in summary.findings:
        result = "failure" if finding.id in failing else "skipped"
        message = f"{finding.status} in {reach(finding)}"
        message += f"; it has spread, to {finding.count} cases" * (finding.id in changes.spread)
        tests.append(test(finding.example.reference, finding.id, result, message))
        tests[-1][0].text = "\n".join([*evidence(finding), command_for(finding)])
    tests += [test("fixed", name) for name in changes.fixed]
    why = "not every case that showed it ran and was right"
    tests += [test("not_run", name, "skipped", why) for name in changes.not_run]
    return suite(TITLE, tests)


def sweep_page(summary: Summary, outcome: SweepOutcome) -> str:
    """One page that works offline. Its script draws everything from the data, as text."""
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
        "headline": headline(summary, changes),
        "caveats": list(caveats(summary, outcome)),
        "started": summary.run.started,
        "machine": "xref {xref}, {platform}, {cpus} cores".format_map(environment),
        "references": {name: found["version"] for name, found in environment["references"].items()},
        "dtypes": [dtype for dtype in dtypes.ALL if dtype in present],
        "coverage": coverage,
        "holes": summary.holes,
        "findings": [_described(f, states.get(f.id, "")) for f in summary.findings],
        "imprecise": [_described(finding, "") for finding in summary.imprecise],
        "differences": list(only_in_one(summary)),
        "fixed": changes.fixed if changes else [],
    }
    return render("sweep.html", MARK, title=TITLE, data=data)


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
        "reach": reach(finding),
        "evidence": evidence(finding),
        "command": command_for(finding),
        "script": finding.reproduction and finding.reproduction.script,
    }
