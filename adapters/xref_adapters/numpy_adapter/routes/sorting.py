from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need


def _topk(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    order = np.argsort(x, axis)
    indices = np.take(np.flip(order, axis) if largest else order, np.arange(k), axis)
    need(0 <= k <= x.shape[axis])
    return np.take_along_axis(x, indices, axis), indices


BINDINGS: Bindings = {
    "topk": composite(_topk),
}
