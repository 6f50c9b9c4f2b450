from typing import Any

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.attributes import axes
from xref_adapters.common.reduction import along_axes, on_rows


def lower_median(xp: Any, sort: Compute, skips_nan: bool) -> Compute:
    """`sort` puts the rows of a matrix in order, with NaN last."""

    def of_rows(rows: Any) -> Any:
        need(rows.shape[1])
        ranked, count = sort(rows), xp.sum(xp.where(rows == rows, 1, 0), 1)
        ranks = xp.maximum(count - 1, 0) // 2
        if not skips_nan:
            ranks = xp.where(count < rows.shape[1], rows.shape[1] - 1, ranks)
        return xp.take_along_axis(ranked, ranks[:, None], 1)

    return on_rows(xp, of_rows)


def _quantile(function: Compute) -> Compute:
    def route(x: Any, *, q: float, axis: Any, keepdims: bool, interpolation: str) -> Any:
        return function(x, float(q), axes(axis), keepdims=keepdims, method=interpolation)

    return route


def numpy_style(xp: Any) -> Bindings:
    def median(own: Compute, skips_nan: bool) -> list[Compute | Route]:
        lower = lower_median(xp, xp.sort, skips_nan)
        return [along_axes(own), composite(lower, "its median of an even count is the midpoint")]

    return {
        "median": median(xp.median, skips_nan=False),
        "nanmedian": median(xp.nanmedian, skips_nan=True),
        "quantile": _quantile(xp.quantile),
        "nanquantile": _quantile(xp.nanquantile),
    }
