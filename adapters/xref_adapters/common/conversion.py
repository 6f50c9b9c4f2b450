"""The routes of a cast, for frameworks whose own takes nothing but the dtype."""

from typing import Any

from xref.adapter import Compute, Route, composite, need


def plain_cast(astype: Compute, *, overflows: bool = False) -> Compute:
    """`overflows` says that the framework's cast is meant never to saturate."""

    def route(x: Any, *, dtype: str, **options: Any) -> Any:
        need(not options or (overflows and options == {"saturate": False}))
        return astype(x, dtype)

    return route


def clamped_cast(astype: Compute, clip: Compute, limits_of: Compute) -> Route:
    """`limits_of` gives a dtype's finfo or iinfo."""

    def route(x: Any, *, dtype: str, **options: Any) -> Any:
        # float64 holds every input, and both ends of the range, unless one is a 64-bit integer.
        need(options == {"saturate": True} and "int64" not in f"{x.dtype} {dtype}")
        limits = limits_of(dtype)
        return astype(clip(astype(x, "float64"), float(limits.min), float(limits.max)), dtype)

    return composite(route, "clamps to the dtype's range first")
