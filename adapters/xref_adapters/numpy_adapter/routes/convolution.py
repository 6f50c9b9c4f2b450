from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.convolution import convolutions


def _add_at(values: Any, places: Any, size: int) -> Any:
    totals = np.zeros((size, *values.shape[1:]), values.dtype)
    np.add.at(totals, places, values)
    return totals


BINDINGS: Bindings = convolutions(np, _add_at)
