"""Everything specific to TTK, the test kit of CANN: its operators, case files and plugins."""

from xref.ttk.call import Call, calls_for
from xref.ttk.kernel import Kernel, Unmapped
from xref.ttk.table import kernels_for, lookup

__all__ = ["Call", "Kernel", "Unmapped", "calls_for", "kernels_for", "lookup"]
