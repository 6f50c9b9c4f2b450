from typing import Any

import numpy as np

from xref.adapter import Bindings, composite


def _softmax(x: Any, *, axis: int) -> Any:
    weights = np.exp(x - np.max(x, axis, keepdims=True)) if x.size else x
    return weights / np.sum(weights, axis, keepdims=True)


BINDINGS: Bindings = {
    "softmax": composite(_softmax),
}
