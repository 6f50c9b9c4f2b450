"""The cases in the files that a command names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xref.base.progress import with_progress
from xref.cli.output import complain
from xref.cli.refusals import Refusals
from xref.errors import XrefError
from xref.records.out_dtype import parse_out_dtype

if TYPE_CHECKING:
    from xref.commands.sweep.plan import Plan, SweepSettings
    from xref.files.cases import Entry
    from xref.records.case import Case

SWEEP_ELEMENTS = 1_000_000
_MOST_HELD = 10_000
MaxElements = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Scale a file's case down until no tensor has more elements."
    ),
]


def entries_in(
    files: Sequence[Path], names: Sequence[str], max_elements: int | None = None
) -> list["Entry"]:
    """The cases of some files. Whatever is skipped or scaled down is said on standard error."""
    from xref.ttk import entries

    return entries.entries_in(files, names, max_elements, complain)


def streamed_entries(
    files: Sequence[Path], names: Sequence[str], max_elements: int | None
) -> tuple[Iterator["Entry"], int | None]:
    """As `entries_in`, but only so many are held at once. If there are no more, their number."""
    from xref.ttk.entries import each_entry

    entries = each_entry(files, names, max_elements, complain)
    first = list(islice(entries, _MOST_HELD))
    return chain(first, entries), len(first) if len(first) < _MOST_HELD else None


@contextmanager
def sweep_plan(
    files: Sequence[Path], settings: "SweepSettings", max_elements: int | None
) -> Iterator[tuple["Plan", "SweepSettings"]]:
    """The plan of a sweep over these files, or over the generated cases if there are none."""
    from xref.commands.sweep.file_cases import plan_of
    from xref.commands.sweep.plan import Plan
    from xref.ttk.entries import each_entry

    if not files:
        if max_elements is not None:
            raise XrefError("--max-elements is for --cases: the generated cases are small")
        yield Plan(), settings
        return
    if settings.every_shape or settings.explore_seed is not None:
        raise XrefError("--every-shape and --explore are for the generated cases, not for --cases")
    refusals = Refusals()
    entries = with_progress(each_entry(files, tell=complain, with_notes=False), "cases read")
    with plan_of(entries, settings.ops, settings.dtypes, refusals.add) as plan:
        refusals.sum_up()
        if not plan.distinct:
            chosen = " of these operators and dtypes" * bool(plan.read)
            raise XrefError(f"the files hold no case{chosen} that can be run")
        counts = f"{plan.read:,} of {plan.read + len(refusals):,} cases read"
        complain(f"{counts}; {plan.distinct:,} distinct ones are to run")
        limit = max_elements or SWEEP_ELEMENTS
        yield plan, replace(settings, cases=plan.digest, max_elements=limit)


def only_entry(
    file: Path,
    names: Sequence[str],
    max_elements: int | None = None,
    row_inputs: Sequence[Path | None] = (),
    out_dtype: str | None = None,
) -> "Entry":
    """The file's one case, or the one of that name, checked. Anything else is an error."""
    from xref.engine import checked
    from xref.ttk import entries

    asked = parse_out_dtype(out_dtype)
    # Counted first, so that a thousand cases are not scaled down only to be refused.
    if (count := len(entries.entries_in([file], names))) != 1:
        raise XrefError(f"{file} holds {count} cases to run; pick one with -t NAME")
    (entry,) = entries.entries_in([file], names, max_elements, complain, row_inputs)
    try:
        if entry.case:
            entries.check_no_attribute_is_lost(entry)
            return replace(
                entry, case=checked(replace(entry.case, out_dtype=asked or entry.case.out_dtype))
            )
    except XrefError as error:
        entry = entry.failed(error)
    raise XrefError(entry.error)


def only_case(file: Path, names: Sequence[str]) -> "Case":
    case = only_entry(file, names).case
    assert case
    return case
