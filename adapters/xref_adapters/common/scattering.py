"""Scatters to rows and to coordinates, from a framework's `Update`."""

from functools import partial
from typing import Any

from xref.adapter import Compute, need
from xref_adapters.common.indexing import Update, columns

_STEPS = {"update": "set", "sub": "subtract", "max": "max", "min": "min"}


def routes(xp: Any, update: Update) -> dict[str, Compute]:
    def to_rows(how: str, x: Any, indices: Any, updates: Any) -> Any:
        need(len(x.shape) >= 1 and tuple(updates.shape) in ((), (*indices.shape, *x.shape[1:])))
        return update(how, x, (indices,), updates)

    def to_points(how: str, x: Any, indices: Any, updates: Any) -> Any:
        coordinates = columns(indices)
        need(len(coordinates) <= len(x.shape))
        need(tuple(updates.shape) == (*indices.shape[:-1], *x.shape[len(coordinates) :]))
        return update(how, x, coordinates, updates)

    def scatter_nd(indices: Any, updates: Any, *, shape: list[int]) -> Any:
        return to_points("add", xp.zeros(shape, dtype=updates.dtype), indices, updates)

    by_row, by_point = _STEPS | {"mul": "multiply", "div": "divide"}, _STEPS | {"add": "add"}
    return {
        **{f"scatter_{name}": partial(to_rows, how) for name, how in by_row.items()},
        **{f"scatter_nd_{name}": partial(to_points, how) for name, how in by_point.items()},
        "scatter_nd": scatter_nd,
    }
