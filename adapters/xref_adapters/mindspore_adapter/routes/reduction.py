from typing import Any

from mindspore import ops

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.attributes import axes
from xref_adapters.common.naming import own
from xref_adapters.mindspore_adapter.arguments import named


def _along(function: Compute) -> Compute:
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


def _running(function: Compute) -> Compute:
    def route(x: Any, *, axis: int | None, dtype: str | None = None, **ways: bool) -> Any:
        need(not any(ways.values()) and (axis is not None or x.ndim == 1))
        return function(x, axis or 0, named(dtype))

    return route


def _logsumexp(x: Any, axis: Any, keepdims: bool) -> Any:
    return ops.logsumexp(x, tuple(range(x.ndim)) if axis is None else axis, keepdims)


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: str) -> Any:
    need(x1.ndim == 1)  # it takes more axes as a batch
    return ops.searchsorted(x1, x2, side=side, sorter=sorter)


BINDINGS: Bindings = {
    **{
        op: _along(function)
        for op, function in own(ops, "sum prod mean all any", max="amax", min="amin").items()
    },
    **{op: _spread(function) for op, function in own(ops, "var std var_mean std_mean").items()},
    **own(ops, "cummax cummin"),
    "logsumexp": _along(_logsumexp),
    "argmax": _position(ops.argmax),
    "argmin": _position(ops.argmin),
    "cumulative_sum": _running(ops.cumsum),
    "cumulative_prod": _running(ops.cumprod),
    "topk": lambda x, *, k, axis, largest: ops.topk(x, k, axis, largest),
    "sort": lambda x, *, axis, descending, stable: ops.sort(x, axis, descending)[0],
    "argsort": only_with(ops.argsort, stable=False),
    "searchsorted": _searchsorted,
}
