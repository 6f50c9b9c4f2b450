from typing import Any

from xref.adapter import Bindings, need


def numpy_style(xp: Any) -> Bindings:
    def bucketize(x: Any, boundaries: Any, *, right: bool) -> Any:
        return xp.searchsorted(boundaries, x, "right" if right else "left")

    def histc(x: Any, *, bins: int, min: float, max: float) -> Any:
        need("float" in str(x.dtype) and min <= max and bins > 0)
        if min == max and x.size:
            min, max = float(x.min()), float(x.max())
        ends = (min - 1, max + 1) if min == max else (min, max)
        return xp.histogram(x, bins, ends)[0].astype(x.dtype)

    return {
        "searchsorted": lambda x1, x2, sorter, *, side: xp.searchsorted(x1, x2, side, sorter),
        "bucketize": bucketize,
        "nonzero": xp.nonzero,
        "argwhere": xp.argwhere,
        "isin": xp.isin,
        "bincount": xp.bincount,
        "histc": histc,
    }
