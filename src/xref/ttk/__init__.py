"""Everything specific to TTK, the test kit of CANN: its operators, case files and plugins."""

from xref.ttk.call import Call, calls_for
from xref.ttk.data import row_call
from xref.ttk.kernel import Kernel
from xref.ttk.row import BadRow, Row, RowTensor
from xref.ttk.rows import read_rows
from xref.ttk.table import kernels_for, lookup

__all__ = [
    "BadRow",
    "Call",
    "Kernel",
    "Row",
    "RowTensor",
    "calls_for",
    "kernels_for",
    "lookup",
    "read_rows",
    "row_call",
]
