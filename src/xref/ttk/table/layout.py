"""CANN's operators that only move data."""

from xref.ttk.kernel import Kernel
from xref.ttk.links import sizes

KERNELS = [
    Kernel("broadcast_to", "broadcast_to", "x shape=int32", [sizes("shape")]),
    Kernel("expand", "broadcast_to", "x shape=int32", [sizes("shape")]),
]
