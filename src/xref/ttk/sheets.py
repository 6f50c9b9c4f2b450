"""The lines of a CSV file or a workbook, as text under their column names."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from xref.errors import XrefError
from xref.files.cases import NotCases

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
# A dialect's operator column and its column of shapes.
DIALECTS = {
    ("op_name", "input_shapes"): "kernel",
    ("op_name", "stc_inputs"): "legacy",
    ("op_name", "dyn_inputs"): "legacy",
    ("api_name", "tensor_view_shapes"): "api",
}
_MOST_LINES_ABOVE_HEADER = 20
_MOST_UNPACKED_BYTES = 2**30
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

_Lines: TypeAlias = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Line:
    number: int
    dialect: str
    cells: dict[str, str]
    fault: str | None = None


def read_lines(path: Path) -> Iterator[Line]:
    """The lines below the header. In a workbook they are those of the first sheet that has one."""
    data = path.read_bytes()
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise XrefError("it is an old or encrypted Excel file; save it as .xlsx or CSV")
    for lines in _sheets(data) if data.startswith(b"PK\x03\x04") else _splittings(_decoded(data)):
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


def _below(header: list[str], dialect: str, lines: _Lines) -> Iterator[Line]:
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
        yield Line(number, dialect, named, fault)


def _decoded(data: bytes) -> str:
    marked = [name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)]
    if not marked and 0 in data[:2]:
        marked = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    # All that is read as a value is ASCII, so a wrong guess can only garble a name or a remark.
    for encoding in marked[:1] or ("utf-8-sig", "gb18030", "cp1252", "latin-1"):
        try:
            return data.decode(encoding).rstrip("\x00\x1a")
        except UnicodeDecodeError:
            continue
    raise XrefError(f"it is not valid {marked[0]} text")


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
        rest = (physical[n] for n in range(start, len(physical)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells, length = next(reader), reader.line_num
        except csv.Error:
            alone = [physical[start].rstrip("\r\n")]
            cells, length = next(csv.reader(alone, delimiter=delimiter, skipinitialspace=True)), 1
        yield start + 1, cells
        start += length


def _sheets(data: bytes) -> Iterator[_Lines]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
                raise ValueError("it unpacks to more than 1 GiB")
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers state a wrong extent
                rows = enumerate(sheet.iter_rows(values_only=True), 1)
                sheets.append([(n, ["" if c is None else str(c) for c in row]) for n, row in rows])
    except (KeyError, OSError, SyntaxError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise XrefError(f"it is not a readable workbook: {error}") from None
    yield from sheets
