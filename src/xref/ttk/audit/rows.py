"""Some of a golden's own CSV rows, as TTK would pass them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xref.engine.golden.calling import Parameters
from xref.engine.golden.script import Golden
from xref.errors import XrefError
from xref.ttk.audit.registration import Level
from xref.ttk.audit.support import Support
from xref.ttk.context import tensors_in
from xref.ttk.data import row_call
from xref.ttk.row import Row

_MOST_ROWS = 6
_MOST_ELEMENTS = 200_000


@dataclass(frozen=True)
class RowCall:
    arguments: list[Any]
    keywords: dict[str, Any]
    dtypes: list[str]
    place: str


def row_calls(
    golden: Golden, support: Support, asked: Sequence[str] | None, parameters: Parameters
) -> Iterator[RowCall]:
    names = [parameter.name for parameter in parameters or () if parameter.is_positional]
    for row in _chosen(support, asked) if golden.level == Level.KERNEL else ():
        if "int4" in _dtypes(row):
            continue
        try:
            arguments, keywords = row_call(row, names)
        except (XrefError, OSError):  # its data cannot be made
            continue
        place = f"on the row {row.name} of {row.file.name}, line {row.line}"
        yield RowCall(arguments, keywords, list(filter(None, _dtypes(row))), place)


def _dtypes(row: Row) -> tuple[str | None, ...]:
    return tuple(tensor and tensor.dtype for tensor in tensors_in(row.inputs))


def _chosen(support: Support, asked: Sequence[str] | None) -> list[Row]:
    """The smallest row of each combination of dtypes, and then the smallest of the rest."""
    rows = [row for row in support.rows if row.dialect == "kernel"]
    rows = [row for row in rows if asked is None or set(_dtypes(row)[:1]) & set(asked)]
    smallest = {_dtypes(row): row for row in sorted(rows, key=lambda row: -row.elements)}
    rows.sort(key=lambda row: (row is not smallest[_dtypes(row)], row.elements))
    return [row for row in rows if row.elements <= _MOST_ELEMENTS][:_MOST_ROWS]
