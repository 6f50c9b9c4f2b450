"""What an operator's edge cases found, by cause."""

import shlex

from xref.commands.edge_cases import EdgeCaseTally
from xref.records.result import Status
from xref.report.comparison import describe_case
from xref.report.screen import Screen, option
from xref.report.verdict import counted, describe_verdict


def show_groups(screen: Screen, op: str, groups: EdgeCaseTally, flags: list[str]) -> None:
    screen.say(f"{op}: {groups.cases} generated cases", style="bold")
    screen.blank()
    rows = [
        (name, ", ".join(f"{counts[status]} {status}" for status in Status if counts[status]))
        for name, counts in groups.statuses.items()
    ]
    screen.table(("reference", "first route"), rows)
    for name, mended in (+groups.mended).items():
        screen.say(f"A workaround makes {name} right in {mended} of its other cases.")
    for group in groups.ranked():
        verdict, case = group.example.verdict, group.example.case
        screen.blank()
        count = counted(group.count, "case")
        heading = f"{group.example.reference}: {verdict.status}, {verdict.kind}"
        screen.say(f"{heading} ({count}; {', '.join(group.tags)})", hang=2, style="bold")
        screen.say(f"Smallest: {describe_case(case)}", indent=2, hang=2)
        screen.details(describe_verdict(verdict, group.example.sizes))
        words = ["xref compare", op, "--edge-cases", f"-t {shlex.quote(case.name or '')}", *flags]
        screen.command([*words, *[option("--seed", case.seed)] * bool(case.seed)])
    screen.blank()
    if groups.without_reference:
        screen.say(
            f"In {groups.without_reference} cases only xref's exact answer can be the golden."
        )
    else:
        screen.say("Every valid case has a reference that is right.")
