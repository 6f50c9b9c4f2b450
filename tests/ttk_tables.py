"""TTK tables for the tests. Every row is invented."""

import csv
import io

from xref.engine import checked
from xref.ttk.entries import entries_in

HEADER = [
    "testcase_name",
    "op_name",
    "input_shapes",
    "input_dtypes",
    "output_shapes",
    "output_dtypes",
    "attributes",
    "input_data_ranges",
]


def row(op, shapes, dtypes="('float32',)", attrs="{}", ranges="", name="t", **more):
    cells = [name, op, shapes, dtypes, "((-2,),)", "('float32',)", attrs, ranges]
    return dict(zip(HEADER, map(str, cells), strict=True)) | more


def text_of(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({column: 0 for row in rows for column in row}), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def written(folder, *rows):
    path = folder / "cases.csv"
    path.write_text(text_of(rows), encoding="utf-8", newline="")
    return path


def entry_of(folder, cells, **options):
    (entry,) = entries_in([written(folder, cells)], **options)
    return entry


def case_of(folder, cells, **options):
    entry = entry_of(folder, cells, **options)
    assert entry.error is None
    return checked(entry.case)
