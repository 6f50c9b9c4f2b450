"""A sweep on the terminal, as a Markdown job summary, and as JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from xml.etree import ElementTree

from xref.model.case import Case
from xref.report.comparison import describe_case
from xref.report.repeat import repeat_command
from xref.report.screen import Screen, harmless, option
from xref.sweep.baseline import Changes
from xref.sweep.summary import Finding, Summary

TITLE = "xref sweep"
MARK = f"<!-- {TITLE} -->"  # begins each report, so that the next one may replace it
_MOST_ON_SCREEN = 15
_MOST_IN_MARKDOWN = 40


def headline(summary: Summary, changes: Changes | None) -> str:
    by_status = Counter(finding.status for finding in summary.findings)
    counts = ", ".join(f"{count} {status}" for status, count in by_status.items())
    text = f"{summary.cases:,} cases, {len(summary.findings)} findings"
    text += f" ({counts})" if counts else ""
    if changes:
        text += f". Against the baseline: {len(changes.new)} new, {len(changes.fixed)} fixed, "
        text += f"{len(changes.changed)} changed, {len(changes.not_run)} not run"
    return text + "."


def caveats(summary: Summary) -> Iterator[str]:
    if summary.left_out:
        short = sum(len(stages) < 2 for stages in summary.stages.values())
        why = "within the budget, or by these shards" if summary.run.finished else "yet"
        yield (
            f"{summary.left_out} of the plan's {summary.run.planned_units} parts were not run "
            f"{why}. {short} pairs of operator and dtype had only their first case."
        )
    for name, found in summary.run.environment["references"].items():
        if not found["version"]:
            yield f"{name} was unavailable: {found['error']}"
    for pair in summary.differences:
        if not any(pair.values()):
            yield f"{' and '.join(pair)} have the same findings."
    if summary.unconfirmed:
        yield f"{len(summary.unconfirmed)} more do not count, as a fresh worker did not show them."
    if summary.imprecise:
        yield f"{len(summary.imprecise)} groups of imprecise results are listed apart."
    if summary.errors:
        yield f"xref itself failed {len(summary.errors)} times, first in {summary.errors[0]}"


def reach(finding: Finding) -> str:
    def few(names: Sequence[str], plural: str) -> str:
        return ", ".join(names) if len(names) <= 3 else f"{len(names)} {plural}"

    return f"{few(finding.ops, 'operators')}; {few(finding.dtypes, 'dtypes')}"


def evidence(finding: Finding) -> list[str]:
    verdict, case = finding.verdict, Case.from_json(finding.case)
    lines = [describe_case(case), *(verdict[key] for key in ("cause", "message") if key in verdict)]
    if worst := verdict.get("worst"):
        given = "".join(f"{name} = {value}, " for name, value in worst["inputs"].items())
        lines.append(
            f"At {worst['index']}: {given}expected {worst['expected']}, got {worst['actual']}."
        )
    return lines


def command_for(finding: Finding) -> str:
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
        yield "Fixed", ("finding",), [(name,) for name in changes.fixed]
        yield "Changed", ("finding", "now in"), rows(changes.changed)
    else:
        yield "Findings", ("finding", "in"), rows([finding.id for finding in summary.findings])
    for title, names in only_in_one(summary):
        yield title, ("finding", "in"), rows(names)
    holes: list[Sequence[str]] = [
        (hole["op"], hole["dtype"], hole["shape"], f"{hole['cases']} of {hole['of']}")
        for hole in summary.holes
    ]
    yield "No reference is right", ("operator", "dtype", "shapes", "cases"), holes


def show_sweep(screen: Screen, summary: Summary, changes: Changes | None) -> None:
    screen.say(headline(summary, changes), style="bold")
    for title, header, rows in _sections(summary, changes):
        if rows:
            screen.blank()
            shown = f", the first {_MOST_ON_SCREEN} of {len(rows)}" * (len(rows) > _MOST_ON_SCREEN)
            screen.say(f"{title}{shown}:")
            screen.table(header, rows[:_MOST_ON_SCREEN])
    screen.blank()
    for caveat in caveats(summary):
        screen.say(caveat, hang=2)
    screen.say("`xref report --html FILE` shows everything, and `--finding ID` prints a script.")


def markdown(summary: Summary, changes: Changes | None) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&#~!$@])", r"\\\1", " ".join(harmless(text).split()))

    lines = [MARK, f"## {TITLE}", "", plain(headline(summary, changes)), ""]
    lines += [f"- {plain(caveat)}" for caveat in caveats(summary)]
    for title, header, rows in _sections(summary, changes):
        if rows:
            lines += ["", f"### {title} ({len(rows)})", ""]
            table = [header, ["---"] * len(header), *rows[:_MOST_IN_MARKDOWN]]
            lines += [f"| {' | '.join(map(plain, row))} |" for row in table]
    return "\n".join(lines) + "\n"


def junit(summary: Summary, changes: Changes | None) -> str:
    """One test for each finding, which fails if it is new and is skipped if not."""
    root = ElementTree.Element("testsuites", name=TITLE)
    suite = ElementTree.SubElement(root, "testsuite", name=TITLE)
    ElementTree.SubElement(suite, "testcase", classname="sweep", name=f"{summary.cases} cases ran")
    new = set(changes.new) if changes else set()
    for finding in summary.findings:
        test = ElementTree.SubElement(
            suite, "testcase", classname=finding.example.reference, name=finding.id
        )
        outcome = ElementTree.SubElement(test, "failure" if finding.id in new else "skipped")
        outcome.set("message", f"{finding.status} in {reach(finding)}")
        outcome.text = "\n".join([*evidence(finding), command_for(finding)])
    for name in changes.fixed if changes else ():
        ElementTree.SubElement(suite, "testcase", classname="fixed", name=name)
    counts = {
        "tests": len(suite),
        "failures": len(new),
        "skipped": len(summary.findings) - len(new),
    }
    suite.attrib.update({name: str(count) for name, count in counts.items()})
    ElementTree.indent(root)
    return harmless(f"{MARK}\n{ElementTree.tostring(root, encoding='unicode')}\n")
