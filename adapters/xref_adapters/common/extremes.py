from typing import Any

from xref.adapter import Bindings, Compute, composite
from xref_adapters.common.reduction import along_axes


def both(first: Compute, second: Compute) -> Compute:
    return lambda x, **attrs: (first(x, **attrs), second(x, **attrs))


def extremes(largest: Compute, smallest: Compute, argmax: Compute, argmin: Compute) -> Bindings:
    """For a framework that finds values and positions in separate calls."""
    pairs: dict[str, Any] = {
        "aminmax": (smallest, largest),
        "max_with_indices": (largest, argmax),
        "min_with_indices": (smallest, argmin),
        "arg_max_with_value": (argmax, largest),
        "arg_min_with_value": (argmin, smallest),
    }
    return {
        "max": along_axes(largest),
        "min": along_axes(smallest),
        "argmax": argmax,
        "argmin": argmin,
        **{name: composite(both(*pair)) for name, pair in pairs.items()},
    }
