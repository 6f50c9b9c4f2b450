from typing import Any

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.reduction import along_axes


def both(first: Compute, second: Compute) -> Compute:
    def route(x: Any, **attrs: Any) -> Any:
        need(len(x.shape) or attrs["axis"] is None)
        return first(x, **attrs), second(x, **attrs)

    return route


def _with_position(xp: Any, extreme: Compute, position: Compute) -> Compute:
    def route(x: Any, *, axis: int, keepdims: bool) -> Any:
        need(len(x.shape))
        indices, values = (find(x, axis=axis, keepdims=True) for find in (position, extreme))
        # Picked by position, so that one element gets the gradient. That may pass over a NaN.
        values = xp.where(values != values, values, xp.take_along_axis(x, indices, axis))
        return [part if keepdims else xp.squeeze(part, axis) for part in (values, indices)]

    return route


def extremes(xp: Any, argmax: Compute, argmin: Compute) -> Bindings:
    """For a framework that finds values and positions in separate calls."""
    return {
        "max": along_axes(xp.max),
        "min": along_axes(xp.min),
        "argmax": argmax,
        "argmin": argmin,
        "aminmax": composite(both(xp.min, xp.max)),
        "max_with_indices": composite(_with_position(xp, xp.max, argmax)),
        "min_with_indices": composite(_with_position(xp, xp.min, argmin)),
        "arg_max_with_value": composite(both(argmax, xp.max)),
        "arg_min_with_value": composite(both(argmin, xp.min)),
    }
