"""The cases of some files, xref's own and TTK's, for every command that takes them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path

from xref.base.arrays import Array
from xref.case_lines.reading import entry_of, is_line, lines_in
from xref.engine import materialise
from xref.engine.scaling import scaled_down
from xref.errors import Invalid, Unmapped, XrefError, unknown
from xref.files.cases import LINES, Entry, Reader, read_cases
from xref.files.cases import SUFFIXES as OWN_SUFFIXES
from xref.oracle import EvalOptions, Expectation, expect
from xref.records.case import Case, Input
from xref.spec.problem import Problem
from xref.ttk.context import tensors_in
from xref.ttk.convert import case_for
from xref.ttk.data import stray_attributes, visible_attributes
from xref.ttk.declared import check_shapes, declared_dtypes
from xref.ttk.inputs import drawn_inputs, with_dumps
from xref.ttk.kernel import Kernel
from xref.ttk.row import BadRow, Row
from xref.ttk.rows import read_rows
from xref.ttk.sheets import SUFFIXES
from xref.ttk.table import apis

_QUICK_ELEMENTS = 10_000
_MOST_SUGGESTED_FROM = 10_000  # names


@dataclass(frozen=True)
class RowEntry(Entry):
    """A row of a TTK table. `kernel` gives CANN's outputs, and the device's conventions."""

    row: Row | None = None
    kernel: Kernel | None = None
    is_outside: bool = False  # it is read, but the catalogue has no counterpart
    is_scaled: bool = False  # so the shapes that the row declares no longer hold


def entries_in(
    files: Sequence[Path],
    names: Sequence[str] = (),
    max_elements: int | None = None,
    tell: Callable[[str], None] = lambda message: None,
    row_inputs: Sequence[Path | None] = (),
) -> list[Entry]:
    """The cases with these names, or all. `tell` hears of whatever is skipped or changed.

    `row_inputs` are files with the data of a row's inputs, in place of what it describes.
    """
    return list(each_entry(files, names, max_elements, tell, row_inputs))


def each_entry(
    files: Sequence[Path],
    names: Sequence[str] = (),
    max_elements: int | None = None,
    tell: Callable[[str], None] = lambda message: None,
    row_inputs: Sequence[Path | None] = (),
    with_notes: bool = True,
) -> Iterator[Entry]:
    """As `entries_in`, one at a time."""
    entries = chain.from_iterable(_read(file, tell) for file in files)
    for entry in _named(entries, names) if names else _switched_on(entries, tell):
        entry = _scaled(_converted(entry, row_inputs), max_elements)
        for note in entry.notes if with_notes else ():
            tell(f"{entry.name}: {note}")
        yield entry


def _read(path: Path, tell: Callable[[str], None]) -> Iterable[Entry]:
    if is_line(path):
        return [entry_of(str(path).strip(), path)]
    file, sheet = _with_sheet(path)
    readers: dict[str, Reader] = dict.fromkeys(SUFFIXES, partial(_rows, sheet=sheet))
    return read_cases([file], {**readers, LINES: lines_in}, tell)


def _named(entries: Iterable[Entry], names: Sequence[str]) -> list[Entry]:
    known, chosen = set[str](), []
    for entry in entries:
        if entry.name in names or entry.is_whole_file:
            chosen.append(entry)
        if entry.name in names or len(known) < _MOST_SUGGESTED_FROM:
            known.add(entry.name)
    if not any(entry.is_whole_file for entry in chosen):
        for name in (name for name in names if name not in known):
            raise unknown("case", name, known)
    return chosen


def _switched_on(entries: Iterable[Entry], tell: Callable[[str], None]) -> Iterator[Entry]:
    off = count = 0
    for entry in entries:
        off, count = off + _is_switched_off(entry), count + 1
        yield from () if _is_switched_off(entry) else (entry,)
    if off:
        tell(f"{off} of {count} cases are skipped, as is_enabled is false; -t NAME runs one")


def is_case_file_name(name: str) -> bool:
    suffixes = (*OWN_SUFFIXES, *SUFFIXES, LINES)
    return is_line(Path(name)) or str(_with_sheet(Path(name))[0]).lower().endswith(suffixes)


def check_no_attribute_is_lost(entry: Entry) -> None:
    """An answer for the device must be to the row as it stands."""
    if not (isinstance(entry, RowEntry) and entry.row and entry.kernel):
        return
    if strays := stray_attributes(entry.kernel, visible_attributes(entry.row)):
        raise Unmapped(
            f"xref does not know what {', '.join(strays):.200} does to {entry.kernel.name}; "
            "take it out of the row if it does nothing"
        )


def kernel_of(entry: Entry) -> Kernel | None:
    return entry.kernel if isinstance(entry, RowEntry) else None


def device_expectation(entry: Entry, case: Case, precision: str | None = None) -> Expectation:
    """Refuses a row of random inputs: TTK draws its own, so xref's are never a device's."""
    unknown_inputs = _unknown_inputs(entry)
    if unknown_inputs is None:
        return expectation_of(
            entry, materialise(case), EvalOptions(precision=precision), lazily=True
        )
    if isinstance(entry, RowEntry) and sum(x.size for x in case.tensors()) < _QUICK_ELEMENTS:
        with suppress(Invalid):  # an objection that no file would cure comes first
            # Its shapes may follow from the inputs that are unknown, as a scaled row's do.
            expectation_of(replace(entry, is_scaled=True), materialise(case))
    raise XrefError(entry.failed(unknown_inputs).error)


def expectation_of(
    entry: Entry, problem: Problem, reading: EvalOptions | None = None, *, lazily: bool = False
) -> Expectation:
    """What a device should give. Raises `XrefError` if a row declares other outputs."""
    kernel = kernel_of(entry)
    expectation = (kernel.expectation if kernel else expect)(problem, reading, lazily=lazily)
    if isinstance(entry, RowEntry) and entry.row:
        answers, declared = [o.form for o in expectation.outputs], declared_dtypes(entry.row)
        if kernel:
            kernel.check_output_dtypes(declared, expectation.outputs)
        else:
            apis.check_output_dtypes(entry.row.op, declared, [a.dtype.name for a in answers])
        if not entry.is_scaled:
            check_shapes(entry.row, kernel, problem.op.name, answers)
    return expectation


def check_declared_outputs(entry: Entry, answers: Sequence[Array]) -> None:
    """As `expectation_of`, which it spares where the catalogue's answers are as declared."""
    if not (isinstance(entry, RowEntry) and entry.row and entry.case):
        return
    kernel = entry.kernel
    own = [answer.dtype.name for answer in answers]
    if declared_dtypes(entry.row) not in (own, []) or (
        kernel and (kernel.works_in or kernel.outputs)
    ):
        expectation_of(entry, materialise(entry.case))
    elif not entry.is_scaled:
        check_shapes(entry.row, kernel, entry.case.op, answers)


def output_dtypes(entry: Entry) -> list[str | None]:
    return declared_dtypes(entry.row) if isinstance(entry, RowEntry) and entry.row else []


def _unknown_inputs(entry: Entry) -> str | None:
    if not (isinstance(entry, RowEntry) and entry.row and entry.case):
        return None
    if entry.row.notes and not all(t.file for t in tensors_in(entry.row.inputs) if t):
        return "its shapes are dynamic, so xref cannot know those that the device was given"
    if not (drawn := drawn_inputs(entry.row, entry.kernel, entry.case)):
        return None
    column = "manual_input_binaries" if entry.row.is_kernel else "manual_tensor_binaries"
    return (
        f"xref cannot know what the device was given as {', '.join(drawn)}: pass TTK's dump "
        f"of each input with --input, or name the files in {column}"
    )


def unjudged_outputs(entry: Entry) -> list[Input]:
    """The last of a kernel's outputs, which the catalogue has no answer for."""
    if not (isinstance(entry, RowEntry) and entry.row and entry.kernel):
        return []
    declared = chain(tensors_in(entry.row.outputs), repeat(None))
    return [
        Input(tensor.shape if tensor else ())
        for number, tensor in zip(entry.kernel.outputs or (), declared, strict=False)
        if number is None
    ]


def _with_sheet(path: Path) -> tuple[Path, str | None]:
    """`cases.xlsx:NAME` is one sheet of a workbook."""
    named = re.fullmatch(r"(.*\.xls[xm]):([^:]+)", str(path), re.IGNORECASE)
    return (Path(named[1]), named[2]) if named and not path.exists() else (path, None)


def _rows(file: Path, sheet: str | None) -> Iterator[Entry]:
    for row in read_rows(file, sheet):
        entry = RowEntry(file, row.name, line=row.line)
        if isinstance(row, BadRow):
            yield entry.failed(row.error)
        else:
            yield replace(entry, row=row, notes=row.notes)


def _is_switched_off(entry: Entry) -> bool:
    return isinstance(entry, RowEntry) and entry.row is not None and not entry.row.enabled


def _converted(entry: Entry, inputs: Sequence[Path | None]) -> Entry:
    if not isinstance(entry, RowEntry) or entry.row is None:
        return entry
    try:
        row = with_dumps(entry.row, inputs) if inputs else entry.row
        case, kernel = case_for(row)
    except XrefError as error:
        return replace(entry.failed(error), is_outside=isinstance(error, Unmapped), notes=())
    notes = entry.notes
    if kernel and (strays := stray_attributes(kernel, visible_attributes(entry.row))):
        notes += (f"{kernel.name} is not known to take {', '.join(strays)}, which is left out",)
    return replace(entry, row=row, case=case, kernel=kernel, notes=notes)


def _scaled(entry: Entry, max_elements: int | None) -> Entry:
    if entry.case is None or max_elements is None:
        return entry
    try:
        case, note = scaled_down(entry.case, max_elements)
    except XrefError as error:
        return entry.failed(error)
    if note and isinstance(entry, RowEntry):
        entry = replace(entry, is_scaled=True)
    return replace(entry, case=case, notes=(*entry.notes, note)) if note else entry
