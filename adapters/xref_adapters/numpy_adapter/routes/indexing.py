from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.indexing import scatter_coordinates


def _scatter_add(x: Any, index: Any, src: Any, *, axis: int) -> Any:
    result = x.copy()
    np.add.at(result, *scatter_coordinates(index, src, axis))
    return result


BINDINGS: Bindings = {
    "scatter_add": _scatter_add,
}
