from typing import Any

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import axes
from xref_adapters.common.reduction import along_axes


def with_correction(function: Compute) -> Compute:
    """The route for a function with NumPy's `ddof`."""

    def route(x: Any, *, axis: Any, keepdims: bool, correction: float) -> Any:
        whole = correction == int(correction)
        ddof = int(correction) if whole else correction
        return function(x, axis=axes(axis), keepdims=keepdims, ddof=ddof)

    return route


def with_mean(spread: Compute, mean: Compute) -> Compute:
    def route(x: Any, *, correction: float, **along: Any) -> Any:
        need(len(x.shape) or along["axis"] in (None, []))
        return spread(x, correction=correction, **along), along_axes(mean)(x, **along)

    return route


def statistics(xp: Any) -> Bindings:
    var, std = with_correction(xp.var), with_correction(xp.std)
    return {
        "var": var,
        "std": std,
        "var_mean": composite(with_mean(var, xp.mean)),
        "std_mean": composite(with_mean(std, xp.mean)),
        "vector_norm": along_axes(lambda x, **attrs: xp.linalg.vector_norm(x, **attrs)),
    }
