from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.naming import own


def _population_count(x: Any) -> Any:
    # Of a signed integer, its own function counts the bits of the magnitude.
    return np.bitwise_count(x.astype(f"u{x.itemsize}") if x.dtype.kind == "i" else x)


BINDINGS: Bindings = {
    **own(np, "bitwise_and bitwise_or bitwise_xor", bitwise_invert="invert"),
    **own(np, bitwise_left_shift="left_shift", bitwise_right_shift="right_shift"),
    **own(np, "logical_and logical_or logical_xor logical_not"),
    "population_count": _population_count,
}
