from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.matrix_parts import numpy_like
from xref_adapters.numpy_adapter.assignment import assigned


def _triangle(function: Compute) -> Compute:
    def route(x: Any, *, k: int) -> Any:
        need(x.ndim)  # NumPy's refusal of a scalar is a miscall, like a route's own mistake
        return function(x, k)

    return route


BINDINGS: Bindings = {
    **numpy_like(np, assigned),
    "tril": _triangle(np.tril),
    "triu": _triangle(np.triu),
}
