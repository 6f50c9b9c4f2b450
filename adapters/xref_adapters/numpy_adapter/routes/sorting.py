from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.sorting import compositions


def _topk(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    order = np.argsort(x, axis)
    indices = np.take(np.flip(order, axis) if largest else order, np.arange(k), axis)
    need(0 <= k <= x.shape[axis])
    return np.take_along_axis(x, indices, axis), indices


def _sort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    ascending = np.sort(x, axis, kind="stable" if stable else None)
    return np.flip(ascending, axis) if descending else ascending


def _argsort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    order = np.argsort(np.flip(x, axis) if descending else x, axis, "stable" if stable else None)
    return x.shape[axis] - 1 - np.flip(order, axis) if descending else order


BINDINGS: Bindings = {
    **compositions(np, _argsort),
    "sort": _sort,
    "argsort": _argsort,
    "topk": composite(_topk),
}
