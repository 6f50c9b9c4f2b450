from typing import Any

from xref.adapter import Bindings, Compute
from xref_adapters.common.attributes import axes


def along_axes(function: Compute) -> Compute:
    """The route for a function with NumPy's `axis` and `keepdims`."""
    return lambda x, *, axis, **attrs: function(x, axis=axes(axis), **attrs)


def reductions(xp: Any) -> Bindings:
    return {name: along_axes(getattr(xp, name)) for name in ("sum", "mean", "max", "argmax")}
