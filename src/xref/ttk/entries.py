"""The cases of some files, xref's own and TTK's, for every command that takes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xref.engine.scaling import scaled_down
from xref.errors import XrefError, unknown
from xref.files.cases import SUFFIXES as OWN_SUFFIXES
from xref.files.cases import Entry, read_cases
from xref.numerics.rounding import Array
from xref.oracle import Expectation, expect
from xref.spec.problem import Problem
from xref.ttk.context import tensors_in
from xref.ttk.convert import case_for
from xref.ttk.data import stray_attributes, visible_attributes
from xref.ttk.kernel import Kernel, Unmapped
from xref.ttk.row import BadRow, Row
from xref.ttk.rows import read_rows
from xref.ttk.sheets import SUFFIXES
from xref.ttk.table import apis


@dataclass(frozen=True)
class RowEntry(Entry):
    """A row of a TTK table. `kernel` gives CANN's outputs, and the device's conventions."""

    row: Row | None = None
    kernel: Kernel | None = None
    is_outside: bool = False  # it is read, but the catalogue has no counterpart


def entries_in(
    files: Sequence[Path],
    names: Sequence[str] = (),
    max_elements: int | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> list[Entry]:
    """The cases with these names, or all. `tell` hears of whatever is skipped or changed."""
    entries = list(read_cases(files, dict.fromkeys(SUFFIXES, _rows), tell))
    if names:
        known = {entry.name for entry in entries}
        if not any(entry.is_whole_file for entry in entries):
            for name in (name for name in names if name not in known):
                raise unknown("case", name, known)
        entries = [entry for entry in entries if entry.name in names or entry.is_whole_file]
    elif off := sum(map(_is_switched_off, entries)):
        tell(f"{off} of {len(entries)} cases are skipped, as is_enabled is false; -t NAME runs one")
        entries = [entry for entry in entries if not _is_switched_off(entry)]
    entries = [_scaled(_converted(entry), max_elements) for entry in entries]
    for entry in entries:
        for note in entry.notes:
            tell(f"{entry.name}: {note}")
    return entries


def is_case_file_name(name: str) -> bool:
    return name.lower().endswith(OWN_SUFFIXES + SUFFIXES)


def kernel_of(entry: Entry) -> Kernel | None:
    return entry.kernel if isinstance(entry, RowEntry) else None


def expectation_of(entry: Entry, problem: Problem) -> Expectation:
    """What a device should give. Raises `Unmapped` if a row declares other output dtypes."""
    if isinstance(entry, RowEntry) and entry.row and entry.kernel:
        expectation = entry.kernel.expectation(problem)
        entry.kernel.check_output_dtypes(_declared_dtypes(entry.row), expectation.outputs)
    else:
        expectation = expect(problem)
        check_declared_outputs(entry, [output.array for output in expectation.outputs])
    return expectation


def check_declared_outputs(entry: Entry, answers: Iterable[Array]) -> None:
    """Raises `Unmapped` if a function's row asks for other dtypes than these answers have."""
    if isinstance(entry, RowEntry) and entry.row and not entry.row.is_kernel:
        ours = [array.dtype.name for array in answers]
        apis.check_output_dtypes(entry.row.op, _declared_dtypes(entry.row), ours)


def _declared_dtypes(row: Row) -> list[str | None]:
    return [tensor.dtype if tensor else None for tensor in tensors_in(row.outputs)]


def _rows(file: Path) -> Iterator[Entry]:
    for row in read_rows(file):
        entry = RowEntry(file, row.name, line=row.line)
        if isinstance(row, BadRow):
            yield entry.failed(row.error)
        else:
            yield replace(entry, row=row, notes=row.notes)


def _is_switched_off(entry: Entry) -> bool:
    return isinstance(entry, RowEntry) and entry.row is not None and not entry.row.enabled


def _converted(entry: Entry) -> Entry:
    if not isinstance(entry, RowEntry) or entry.row is None:
        return entry
    try:
        case, kernel = case_for(entry.row)
    except XrefError as error:
        return replace(entry.failed(error), is_outside=isinstance(error, Unmapped), notes=())
    notes = entry.notes
    if kernel and (strays := stray_attributes(kernel, visible_attributes(entry.row))):
        notes += (f"{kernel.name} is not known to take {', '.join(strays)}, which is left out",)
    return replace(entry, case=case, kernel=kernel, notes=notes)


def _scaled(entry: Entry, max_elements: int | None) -> Entry:
    if entry.case is None or max_elements is None:
        return entry
    try:
        case, note = scaled_down(entry.case, max_elements)
    except XrefError as error:
        return entry.failed(error)
    return replace(entry, case=case, notes=(*entry.notes, note)) if note else entry
