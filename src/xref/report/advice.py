"""What to take a golden from, as Python source with the reasons in its comments."""

import textwrap
from collections.abc import Iterator, Sequence

from xref.commands.sweep.advice import Advice, suggestions
from xref.commands.sweep.summary import Cell, Summary
from xref.report.screen import Screen, harmless
from xref.report.verdict import counted


def advice_text(advice: Advice) -> str:
    subject, snippet = f"{advice.op} in {advice.dtype}", advice.snippet
    exact = f"xref golden {advice.op} --dtype {advice.dtype} --prefer exact"
    if snippet is None:
        remark = f"{subject}: no one route is fit to be its golden. Use `{exact}`."
    else:
        remark = f"{subject}: {snippet.reference} {snippet.version}, route {snippet.route}. "
        if failed := snippet.exceptions:
            remark += (
                f"No one route is right on every case. This code was run, and is right on "
                f"{advice.cases - len(failed)} of {advice.cases}. "
                f"It is not right on: {'; '.join(dict.fromkeys(failed))}. For those use `{exact}`."
            )
        else:
            remark += f"This code was run, and is right on all {counted(advice.cases, 'case')}."
    lines = textwrap.wrap(harmless(remark), 98, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines) + (snippet.code if snippet else "")


def show_suggestions(screen: Screen, summary: Summary, cells: Sequence[Cell]) -> None:
    """What the database alone says, where there are too many to write code for."""

    def rows() -> Iterator[Sequence[str]]:
        for cell in cells:
            name = next(iter(suggestions(summary, cell)), "")
            counts = summary.coverage[cell][name]
            routes = ", ".join(summary.right_by.get((cell, name), ()))
            yield *cell, name or "exact", f"{counts['usable']} of {counts['cases']}", routes

    screen.table(("operator", "dtype", "reference", "right", "by the routes"), rows())
    screen.blank()
    screen.say("Choose fewer with --ops and --dtypes to get code that has been run on every case.")
