"""MindSpore's routes for reductions, scans, sorts and searches."""

from typing import Any

from mindspore import ops

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import axes
from xref_adapters.common.reduction import plain_scan
from xref_adapters.common.wrappers import only_with, own
from xref_adapters.mindspore_adapter.arguments import named


def along(function: Compute) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, dtype: str | None = None) -> Any:
        need(axis != [])  # to MindSpore no axes means all of them
        return function(x, axes(axis), keepdims, **({"dtype": named(dtype)} if dtype else {}))

    return route


def _spread(function: Compute) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, correction: float) -> Any:
        need(axis != [] and float(correction).is_integer())
        return function(x, axes(axis), int(correction), keepdims)

    return route


def _position(function: Compute) -> Compute:
    def route(x: Any, *, axis: int | None, keepdims: bool) -> Any:
        need(axis is not None or not keepdims)
        return function(x, axis, keepdims)

    return route


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: str) -> Any:
    need(x1.ndim == 1)  # it takes more axes as a batch
    return ops.searchsorted(x1, x2, side=side, sorter=sorter)


BINDINGS: Bindings = {
    **{op: along(function) for op, function in own(ops, "sum prod mean all any").items()},
    "max": along(ops.amax),
    "min": along(ops.amin),
    **{op: _spread(function) for op, function in own(ops, "var std var_mean std_mean").items()},
    **own(ops, "cummax cummin"),
    "argmax": _position(ops.argmax),
    "argmin": _position(ops.argmin),
    "cumulative_sum": plain_scan(ops.cumsum, named),
    "cumulative_prod": plain_scan(ops.cumprod, named),
    "topk": lambda x, *, k, axis, largest: ops.topk(x, k, axis, largest),
    "sort": lambda x, *, axis, descending, stable: ops.sort(x, axis, descending)[0],
    "argsort": only_with(ops.argsort, stable=False),
    "searchsorted": _searchsorted,
}
