"""A sweep on the terminal, as a Markdown job summary and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from xref.commands.accepted import Changes
from xref.commands.sweep.entries import Entry, entries_of, holes_of
from xref.commands.sweep.outcome import SweepOutcome
from xref.commands.sweep.sections import Section
from xref.commands.sweep.summary import Summary
from xref.report.finding import LABELS, caution, command_for, evidence, reach
from xref.report.junit import mark_of, suite, test
from xref.report.markdown import plain, table
from xref.report.screen import Screen

TITLE = "xref sweep"
MARK = mark_of(TITLE)
HOLES = "No reference is right on ordinary input"
ALL_HOLES = "No reference is right, on input of any sort"
TITLES = {
    Section.ORDINARY: "A framework's own function is wrong on ordinary input",
    Section.CRASH: "Crashes and hangs",
    Section.NARROW: "Digits or range lost in 16 bits, on ordinary input",
    Section.EXTREME: "Wrong on extreme input only",
    Section.DOCUMENTED: "Documented by the framework",
    Section.REFUSAL: "Refusals of valid input",
    Section.CONVENTION: "Conventions and invalid input",
    Section.COMPOSITION: "Faults of xref's compositions",
    Section.IMPRECISE: "Imprecise, which fails nothing",
}
_MOST_ON_SCREEN = 15
_MOST_IN_MARKDOWN = 50


@dataclass(frozen=True)
class _Listing:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_folded: bool = False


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


def _left_out(summary: Summary) -> str:
    short = sum(len(stages) < 2 for stages in summary.stages.values())
    why = "within the budget, or by these shards" if summary.run.finished else "yet"
    return (
        f"{summary.left_out} of the plan's {summary.run.planned_batches} batches were not run "
        f"{why}. {short} pairs of operator and dtype had only their first case."
    )


def news(outcome: SweepOutcome) -> Iterator[tuple[str, list[str]]]:
    """Against the baseline, or without one against the database's last run."""
    if changes := outcome.changes:
        yield "New", changes.new
        yield "Spread to more cases", changes.spread
    elif outcome.history and (since := outcome.history[-1].since):
        yield f"New since the run of {since.started}", outcome.history[-1].new


def all_holes(summary: Summary) -> list[Sequence[str]]:
    return [
        (hole["op"], hole["dtype"], hole["shape"], f"{hole['cases']} of {hole['of']}")
        for hole in summary.holes
    ]


def only_in_one(summary: Summary) -> Iterator[tuple[str, list[str]]]:
    """What has changed between two references that run one framework."""

    def called(name: str) -> str:
        return f"{name} ({summary.run.environment['references'][name]['version']})"

    for pair in summary.differences:
        for name, other in permutations(pair):
            yield f"In {called(name)} but not in {called(other)}", pair[name]


def _listings(summary: Summary, outcome: SweepOutcome) -> Iterator[_Listing]:
    findings = [*summary.findings, *summary.imprecise]

    def row(entry: Entry, label: str = "") -> Sequence[str]:
        more = len(entry.findings) - 1
        notes = ", ".join([label] * bool(label) + [f"with {more} more"] * bool(more))
        return entry.first.id, reach(entry.cells) + f" ({notes})" * bool(notes)

    def labelled(title: str, names: Sequence[str], is_folded: bool = False) -> _Listing:
        chosen = set(names)
        entries = entries_of(finding for finding in findings if finding.id in chosen)
        rows = [row(entry, LABELS[entry.first.section]) for entry in entries]
        return _Listing(title, ("finding", "in"), rows, is_folded)

    yield from (labelled(title, names) for title, names in news(outcome))
    yield from (labelled(title, names) for title, names in only_in_one(summary))
    holes = [(str(hole.cases), reach(hole.cells)) for hole in holes_of(summary)]
    yield _Listing(HOLES, ("cases", "in"), holes)
    entries = entries_of(findings)
    for section, title in TITLES.items():
        rows = [row(entry) for entry in entries if entry.first.section is section]
        yield _Listing(title, ("finding", "in"), rows, section.is_folded)
    yield _Listing(ALL_HOLES, ("operator", "dtype", "shapes", "cases"), all_holes(summary), True)
    if changes := outcome.changes:
        yield _Listing("Fixed", ("finding",), [(name,) for name in changes.fixed])
        yield labelled("Reduced", changes.reduced)


def show_sweep(screen: Screen, summary: Summary, outcome: SweepOutcome, whole: bool) -> None:
    screen.say(headline(summary, outcome.changes), style="bold")
    folded = []
    for listing in _listings(summary, outcome):
        count = len(listing.rows)
        if count and listing.is_folded and not whole:
            folded.append((str(count), listing.title))
        elif count:
            shown = listing.rows if whole else listing.rows[:_MOST_ON_SCREEN]
            screen.blank()
            screen.say(
                listing.title + f", the first {len(shown)} of {count}" * (len(shown) < count) + ":"
            )
            screen.table(listing.header, shown)
    if folded:
        screen.blank()
        screen.table(("entries", "folded away"), folded)
    screen.blank()
    for caveat in caveats(summary, outcome):
        screen.say(caveat, hang=2)
    screen.say(
        "`xref report` lists everything with --all or --html FILE, writes a bug report with "
        "--finding ID, and says what to use with --advice."
    )


def markdown(summary: Summary, outcome: SweepOutcome) -> str:
    parts = [f"{MARK}\n## {TITLE}", plain(headline(summary, outcome.changes))]
    parts.append("\n".join(f"- {plain(caveat)}" for caveat in caveats(summary, outcome)))
    for listing in _listings(summary, outcome):
        if count := len(listing.rows):
            title = f"{plain(listing.title)} ({count})"
            rows = table(listing.header, listing.rows[:_MOST_IN_MARKDOWN])
            rows += f"\n\nThese are the first {_MOST_IN_MARKDOWN}." * (count > _MOST_IN_MARKDOWN)
            folded = f"<details><summary>{title}</summary>\n\n{rows}\n\n</details>"
            parts.append(folded if listing.is_folded else f"### {title}\n\n{rows}")
    return "\n\n".join(filter(None, parts)) + "\n"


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
        message = f"{finding.status} in {reach(finding.own_cells)} ({LABELS[finding.section]})"
        message += f"; it has spread, to {finding.count} cases" * (finding.id in changes.spread)
        tests.append(test(finding.example.reference, finding.id, result, message))
        lines = [caution(finding), *evidence(finding), command_for(finding)]
        tests[-1][0].text = "\n".join(filter(None, lines))
    tests += [test("fixed", name) for name in changes.fixed]
    why = "not every case that showed it ran and was right"
    tests += [test("not_run", name, "skipped", why) for name in changes.not_run]
    return suite(TITLE, tests)
