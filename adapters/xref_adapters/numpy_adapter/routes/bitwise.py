import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(np, "bitwise_and bitwise_or bitwise_xor", bitwise_invert="invert"),
    **own(np, bitwise_left_shift="left_shift", bitwise_right_shift="right_shift"),
    **own(np, "logical_and logical_or logical_xor logical_not"),
    # Its own function counts the bits of the magnitude.
    "population_count": lambda x: np.bitwise_count(x.astype(f"u{x.itemsize}")),
}
