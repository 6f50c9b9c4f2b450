import math
from typing import Any

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.reduction import along_axes, count_along, on_rows
from xref_adapters.common.statistics import with_correction


def numpy_style(xp: Any) -> Bindings:
    plain = ("nansum", "nanprod", "nanmean", "nanmax", "nanmin", "nanargmax", "nanargmin")
    return {
        **{name: along_axes(getattr(xp, name)) for name in plain},
        "nanvar": with_correction(xp.nanvar),
        "nanstd": with_correction(xp.nanstd),
    }


def compositions(xp: Any, cast: Compute, argmax: Compute) -> Bindings:
    """For a framework without these. `argmax` takes a matrix and the axis 1."""

    def filled(rows: Any, stand_in: float) -> Any:
        need("float" in str(rows.dtype))
        return xp.where(rows == rows, rows, xp.zeros_like(rows) + stand_in)

    def variance(rows: Any, *, correction: float) -> Any:
        need(math.isfinite(correction))
        count = cast(xp.sum(xp.where(rows == rows, 1, 0), 1), rows.dtype)
        deviations = rows - (xp.sum(filled(rows, 0), 1) / count)[:, None]
        squares = xp.sum(xp.where(rows == rows, deviations * deviations, xp.zeros_like(rows)), 1)
        defined = (count > correction) & (count > 0)
        return xp.where(defined, squares / (count - correction), squares * float("nan"))

    def position(sign: int) -> Compute:
        def find(rows: Any) -> Any:
            need(count_along(rows, 1))
            return argmax(filled(rows * sign, float("-inf")), 1)

        return find

    def extreme(fold: Compute, stand_in: str) -> Compute:
        def find(rows: Any) -> Any:
            need(count_along(rows, 1))
            found = fold(filled(rows, float(stand_in)), 1)
            return xp.where(xp.any(rows == rows, 1), found, rows[:, 0])

        return find

    by_rows: dict[str, Compute] = {
        "nanprod": lambda rows: xp.prod(filled(rows, 1), 1),
        "nanvar": variance,
        "nanstd": lambda rows, **attrs: xp.sqrt(variance(rows, **attrs)),
        "nanmax": extreme(xp.amax, "-inf"),
        "nanmin": extreme(xp.amin, "inf"),
        "nanargmax": position(1),
        "nanargmin": position(-1),
    }
    return {name: composite(on_rows(xp, function)) for name, function in by_rows.items()}
