import math
from collections.abc import Callable
from typing import Any

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import axes
from xref_adapters.common.layout import from_front, named_axes


def along_axes(function: Compute) -> Compute:
    """The route for a function with NumPy's `axis` and `keepdims`."""
    return lambda x, *, axis, **attrs: function(x, axis=axes(axis), **attrs)


def with_dtype(route: Compute, named: Callable[[str], Any]) -> Compute:
    """Passes `dtype` in the framework's own form. A gradient's request has none."""
    return lambda x, *, dtype=None, **attrs: route(x, dtype=dtype and named(dtype), **attrs)


def reduced_axes(x: Any, axis: Any) -> list[int]:
    rank = len(x.shape)
    named = named_axes(axis, rank)
    chosen = sorted({from_front(one, rank) for one in named})
    need(len(chosen) == len(named))
    return chosen


def count_along(x: Any, axis: Any) -> int:
    return math.prod(int(x.shape[n]) for n in reduced_axes(x, axis))


def kept_shape(x: Any, axis: Any, keepdims: bool) -> list[int]:
    chosen = reduced_axes(x, axis)
    return [1 if n in chosen else s for n, s in enumerate(x.shape) if keepdims or n not in chosen]


def on_rows(xp: Any, function: Compute) -> Compute:
    """The route for a function that reduces only one axis: the second of a matrix."""

    def route(x: Any, *, axis: Any, keepdims: bool, **attrs: Any) -> Any:
        rows, shape = x, kept_shape(x, axis, keepdims)
        for moved, n in enumerate(reduced_axes(x, axis)):
            rows = xp.moveaxis(rows, n - moved, -1)
        rows = xp.reshape(rows, [math.prod(shape), count_along(x, axis)])
        return xp.reshape(function(rows, **attrs), shape)

    return route


def reductions(xp: Any, dtype_named: Callable[[str], Any]) -> Bindings:
    plain = {
        name: along_axes(getattr(xp, name)) for name in ("mean", "all", "any", "count_nonzero")
    }
    return {
        **plain,
        "sum": with_dtype(along_axes(xp.sum), dtype_named),
        "prod": with_dtype(along_axes(xp.prod), dtype_named),
    }
