from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.layout import from_front
from xref_adapters.common.sorting import compositions


def _topk(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(0 <= k <= x.shape[from_front(axis, x.ndim)])
    order = np.argsort(x, axis)
    indices = np.take(np.flip(order, axis) if largest else order, np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def _sort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    ascending = np.sort(x, axis, kind="stable" if stable else None)
    return np.flip(ascending, axis) if descending else ascending


def _argsort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    order = np.argsort(np.flip(x, axis) if descending else x, axis, "stable" if stable else None)
    return x.shape[axis] - 1 - np.flip(order, axis) if descending else order


def _either_way(sort: Compute) -> list[Compute | Route]:
    def only(wanted: bool, x: Any, *, descending: bool, **attrs: Any) -> Any:
        need(descending == wanted)
        return sort(x, descending=descending, **attrs)

    return [partial(only, False), composite(partial(only, True), "it sorts only upwards")]


BINDINGS: Bindings = {
    **compositions(np, _argsort),
    "sort": _either_way(_sort),
    "argsort": _either_way(_argsort),
    "topk": composite(_topk),
}
