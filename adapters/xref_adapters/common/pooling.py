from typing import Any

from xref.adapter import Compute, Route, composite
from xref_adapters.common.windows import Pooling, in_layout, windows_of


def average_pooling(xp: Any, rank: int, window_sums: Compute | None = None) -> Route:
    """Sums each window, by default after gathering it, and divides."""

    def gathered_sums(x: Any, pooling: Pooling) -> Any:
        return xp.sum(windows_of(xp, x, pooling.kernel, pooling.stride, pooling.margins), axis=-1)

    def average(x: Any, *, count_include_pad: bool, divisor_override: Any, **geometry: Any) -> Any:
        pooling = Pooling(x.shape[2:], **geometry)
        divisors = pooling.divisors(count_include_pad, divisor_override)
        return (window_sums or gathered_sums)(x, pooling) / xp.asarray(divisors, dtype=x.dtype)

    return composite(in_layout(xp, rank, average), "sums each window and divides")
