import math
from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Bindings, Route, composite, need
from xref_adapters.common.pooling import RANKS, poolings
from xref_adapters.common.windows import Pooling, has_channels_last, in_layout, window_table


def _spread_average(rank: int, grad: Any, x: Any, *, data_format: str, **attrs: Any) -> Any:
    sizes = x.shape[-rank - 1 : -1] if has_channels_last(data_format, rank) else x.shape[-rank:]

    def spread(
        grad: Any, *, count_include_pad: bool, divisor_override: Any, **geometry: Any
    ) -> Any:
        pooling = Pooling(sizes, **geometry)
        divisors = pooling.divisors(count_include_pad, divisor_override)
        need(grad.shape[2:] == divisors.shape)
        padded = [size + sum(pair) for size, pair in zip(sizes, pooling.margins, strict=True)]
        table = window_table(padded, pooling.kernel, pooling.stride, [1] * rank)
        totals: Any = np.zeros((*grad.shape[:2], math.prod(padded)), grad.dtype)
        places: Any = (..., table)
        np.add.at(totals, places, (grad / divisors.astype(grad.dtype))[..., None])
        inside = (slice(pad, pad + size) for pad, size in zip(pooling.padding, sizes, strict=True))
        return totals.reshape(*grad.shape[:2], *padded)[(..., *inside)]

    return in_layout(np, rank, spread)(grad, data_format=data_format, **attrs)


def _summing_in_float32(route: Route) -> Route:
    """What np.mean does for float16 by itself, for every narrow float."""

    def compute(x: Any, **attrs: Any) -> Any:
        if x.itemsize > 2 or x.dtype.kind in "biu":
            return route.compute(x, **attrs)
        return route.compute(x.astype(np.float32), **attrs).astype(x.dtype)

    return composite(compute, route.why)


BINDINGS: Bindings = {
    **{
        name: _summing_in_float32(route) if "avg_pool" in name else route
        for name, route in poolings(np).items()
    },
    **{
        f"avg_pool{rank}d_backward": composite(partial(_spread_average, rank), "it has no autodiff")
        for rank in RANKS
    },
}
