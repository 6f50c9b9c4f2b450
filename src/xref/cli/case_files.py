"""The cases in the files that a command names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xref.cli.output import complain
from xref.errors import XrefError
from xref.records.out_dtype import parse_out_dtype

if TYPE_CHECKING:
    from xref.files.cases import Entry
    from xref.records.case import Case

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
