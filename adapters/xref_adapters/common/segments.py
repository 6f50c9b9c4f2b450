"""Segment reductions, composed from a framework's scatters."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from xref.adapter import Compute, need

# reduce(how, rows, ids, count, empty): the reduction of the rows with each id from 0 to count - 1.
ReduceRows: TypeAlias = Callable[[str, Any, Any, int, float], Any]

_REDUCTIONS = {"sum": "sum", "mean": "mean", "prod": "prod", "max": "amax", "min": "amin"}


def by_scatter(constant: Compute, reduce: Compute) -> ReduceRows:
    def reduce_rows(how: str, rows: Any, ids: Any, count: int, empty: float) -> Any:
        start = constant(np.full((count, *rows.shape[1:]), empty), rows.dtype)
        return reduce(start, (ids,), rows, reduce=how, include_self=False)

    return reduce_rows


def routes(xp: Any, reduce_rows: ReduceRows) -> dict[str, Compute]:
    def in_order(how: str, x: Any, ids: Any) -> Any:
        numbers = np.array(ids.tolist(), int)
        need(ids.ndim == 1 and x.shape[:1] == ids.shape)
        need((np.diff(numbers, prepend=0) >= 0).all())
        need(how != "mean" or "float" in str(x.dtype) or "complex" in str(x.dtype))
        return reduce_rows(how, x, ids, int(numbers.max(initial=-1)) + 1, int(how == "prod"))

    def unsorted(how: str, x: Any, ids: Any, *, num_segments: int) -> Any:
        need(x.shape[: ids.ndim] == ids.shape and num_segments >= 0)
        empty = int(how == "prod")
        if how in ("amax", "amin"):
            limits = (xp.iinfo if "int" in str(x.dtype) else xp.finfo)(x.dtype)
            empty = limits.min if how == "amax" else limits.max
        return reduce_rows(how, x[ids >= 0], ids[ids >= 0], num_segments, empty)

    def sparse(how: str, x: Any, indices: Any, ids: Any) -> Any:
        return in_order(how, x[indices], ids)

    return {
        **{f"segment_{name}": partial(in_order, how) for name, how in _REDUCTIONS.items()},
        **{
            f"unsorted_segment_{name}": partial(unsorted, _REDUCTIONS[name])
            for name in ("sum", "prod", "max", "min")
        },
        **{f"sparse_segment_{how}": partial(sparse, how) for how in ("sum", "mean")},
    }
