"""The lines of a CSV file or a workbook, as text under their column names."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from xref.base.backports import no_warnings
from xref.base.limits import CASE_FILE
from xref.errors import XrefError, unknown
from xref.files.cases import NotCases
from xref.files.damage import DAMAGE, first_line
from xref.files.text import bytes_of, decoded

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
# A dialect's operator column and its column of shapes.
DIALECTS = {
    ("op_name", "input_shapes"): "kernel",
    ("op_name", "stc_inputs"): "legacy",
    ("op_name", "dyn_inputs"): "legacy",
    ("api_name", "tensor_view_shapes"): "api",
}
ATTRIBUTES = ("attributes", *(f"attributes{n}" for n in range(1, 10)))  # the later ones win
_MOST_LINES_ABOVE_HEADER = 20
_MOST_LINES_IN_ROW = 200
_MOST_ROWS = 2**20  # of a worksheet
# The columns that say what a case is. Others are labels, and a table may have any.
_SIDES = [
    f"{side}_{field}"
    for side in ("input", "output")
    for field in ("shapes", "dtypes", "formats", "ori_shapes", "ori_formats")
]
_COLUMNS = """testcase_name attributes input_data_ranges is_enabled manual_input_binaries
    precision_tolerances absolute_precision tensor_dtypes tensor_formats tensor_view_strides
    tensor_list_distribution output_tensor_indexes output_inplace_indexes scalar_dtypes
    manual_tensor_binaries tensor_storage_shapes tensor_view_offsets"""
_OTHER_COLUMNS = ("dyn_", "stc_", "manual_input_data", "manual_output", "manual_xpu", "output_data")

_Lines: TypeAlias = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Line:
    number: int
    dialect: str
    cells: dict[str, str]
    fault: str | None = None


def read_lines(path: Path, sheet: str | None = None) -> Iterator[Line]:
    """The lines below the header: in a workbook, of that sheet or the first that has one."""
    data = bytes_of(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise XrefError("it is an old or encrypted Excel file; save it as .xlsx or CSV")
    is_workbook = data.startswith(b"PK\x03\x04")
    for lines in _sheets(data, sheet) if is_workbook else _splittings(decoded(data)):
        filled = [(number, cells) for number, cells in lines if any(map(str.strip, cells))]
        for place, (_, cells) in enumerate(filled[:_MOST_LINES_ABOVE_HEADER]):
            if dialect := _dialect(header := _column_names(cells)):
                yield from _below(header, dialect, filled[place + 1 :])
                return
    raise NotCases(
        "it is not a TTK table: no line has the columns op_name and input_shapes, "
        "or api_name and tensor_view_shapes"
    )


def _column_names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip("\ufeff\u200b#").strip().lower()) for cell in cells]


def _dialect(header: Sequence[str]) -> str | None:
    return next((name for needed, name in DIALECTS.items() if set(needed) <= set(header)), None)


def _misspelt(header: Sequence[str]) -> dict[str, str]:
    """Columns that would pass for labels, so that their cells were lost, and what was meant."""
    known = [*_SIDES, *_COLUMNS.split()]
    absent = [name for name in known if name not in header]
    return {
        column: meant
        for column in header
        if column not in (*known, *ATTRIBUTES) and not column.startswith(_OTHER_COLUMNS)
        for meant in get_close_matches(column.replace("attrs", "attributes"), absent, 1, 0.88)
    }


def _below(header: list[str], dialect: str, lines: _Lines) -> Iterator[Line]:
    misspelt = _misspelt(header)
    for number, written in lines:
        cells = [cell.strip() for cell in written]
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        if is_comment or _column_names(cells) == header:
            continue
        fault = None
        if any(cells[len(header) :]):
            fault = f"it has {len(cells)} cells under {len(header)} columns; is a quote missing?"
        named: dict[str, str] = {}
        for column, cell in zip(header, cells, strict=False):
            if column and cell and named.setdefault(column, cell) != cell:
                fault = f"the column {column} comes twice, with different values"
        for column in misspelt.keys() & named.keys():
            fault = f"unknown column {column!r}; did you mean {misspelt[column]}?"
        yield Line(number, dialect, named, fault)


def _splittings(text: str) -> Iterator[_Lines]:
    """The text as a table, with each delimiter that stands in a likely header."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))
    physical = io.StringIO(text, newline="").readlines()
    headers = "".join(line for line in physical[:200] if re.search("(?i)(op|api).name", line))
    for delimiter in ",;\t|":
        if delimiter in headers:
            yield list(_records(physical, delimiter))


def _records(physical: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """A quote that is never closed spoils its own line, and does not swallow those after it."""
    start = 0
    while start < len(physical):
        rest = (physical[n] for n in range(start, min(start + _MOST_LINES_IN_ROW, len(physical))))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells, length = next(reader), reader.line_num
        except csv.Error:
            alone = [physical[start].rstrip("\r\n")]
            cells, length = next(csv.reader(alone, delimiter=delimiter, skipinitialspace=True)), 1
        yield start + 1, cells
        start += length


def _as_text(row: Sequence[object]) -> list[str]:
    """Without the empty cells at its end, of which a formatted row has thousands."""
    end = max((n for n, cell in enumerate(row, 1) if cell is not None), default=0)
    return ["" if cell is None else str(cell) for cell in row[:end]]


def _sheets(data: bytes, name: str | None) -> Iterator[_Lines]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            CASE_FILE.check_unpacked(archive)
        with no_warnings():
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = []
            if name is not None and name not in book.sheetnames:
                raise unknown("sheet", name, book.sheetnames)
            for sheet in (each for each in book.worksheets if name in (None, each.title)):
                sheet.reset_dimensions()  # some writers state a wrong extent
                rows = enumerate(islice(sheet.iter_rows(values_only=True), _MOST_ROWS), 1)
                sheets.append([(number, _as_text(row)) for number, row in rows])
    except XrefError:
        raise
    except (AttributeError, OSError, *DAMAGE) as error:
        raise XrefError(f"it is not a readable workbook: {first_line(error)}") from None
    yield from sheets
