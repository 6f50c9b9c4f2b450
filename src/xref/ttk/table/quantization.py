"""CANN's quantisation, where it is to integers of 8 bits."""

from dataclasses import replace

from xref.base.dtypes import FLOATS
from xref.ttk.links import dtype_code, number, pinned
from xref.ttk.table.shared import NO_NAN, NOT_EMPTY, unconfirmed

_DTYPE = replace(
    dtype_code("dtype", known=("int8", "uint8")),
    write=lambda view: [{"dtype": f"torch.{view['dtype']}"}],
)

KERNELS = [
    # CANN adds a zero point before it rounds, and the catalogue's operator after.
    unconfirmed(
        "quantize",
        "quantize_linear",
        "x scales -zero_points?",
        [_DTYPE, number("axis", 1), pinned(block_size=0)],
        dtypes=FLOATS,
        limits=[NOT_EMPTY, NO_NAN],
    ),
]
