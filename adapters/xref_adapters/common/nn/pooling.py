"""Poolings composed of a gather and a reduction."""

import math
from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.nn.windows import Pooling, adaptive_table, gathered, in_layout
from xref_adapters.common.stability import in_float32, scaled_norm, without_overflow

RANKS = (1, 2, 3)


def average_pooling(xp: Any, rank: int, window_sums: Compute | None = None) -> Route:
    """Sums each window, by default after gathering it, and divides."""

    def gathered_sums(x: Any, pooling: Pooling) -> Any:
        return xp.sum(gathered(xp, x, pooling.table()), axis=-1)

    def average(x: Any, *, count_include_pad: bool, divisor_override: Any, **geometry: Any) -> Any:
        pooling = Pooling(x.shape[2:], **geometry)
        divisors = xp.asarray(pooling.divisors(count_include_pad, divisor_override), dtype=x.dtype)
        sums = window_sums or gathered_sums
        return without_overflow(xp, lambda terms: sums(terms, pooling) / divisors, x)

    return composite(in_layout(xp, rank, in_float32(xp, average)), "sums each window and divides")


def lowest(dtype: Any) -> Any:
    """The padding that never wins a maximum."""
    if "int" in dtype.name:
        return np.iinfo(dtype.name).min
    return {"bool": False, "float8_e4m3fn": -448.0}.get(dtype.name, -math.inf)


def _table(x: Any, geometry: dict[str, Any]) -> Any:
    if "output_size" in geometry:
        return adaptive_table(x.shape[2:], **geometry)
    return Pooling(x.shape[2:], **geometry).table()


def adaptive_average(xp: Any, x: Any, **geometry: Any) -> Any:
    table = _table(x, geometry)
    taps, counts = gathered(xp, x, table), (table < math.prod(x.shape[2:])).sum(axis=-1)
    if (counts == table.shape[-1]).all():
        return without_overflow(xp, partial(xp.mean, axis=-1), taps)
    divisors = xp.asarray(counts, dtype=x.dtype)
    return without_overflow(xp, lambda terms: xp.sum(terms, axis=-1) / divisors, taps)


def _maximum(xp: Any, x: Any, **geometry: Any) -> Any:
    return xp.max(gathered(xp, x, _table(x, geometry), lowest(x.dtype)), axis=-1)


def _maximum_with_indices(xp: Any, x: Any, **geometry: Any) -> Any:
    table = _table(x, geometry)
    taps = gathered(xp, x, table, lowest(x.dtype))
    largest = xp.max(taps, axis=-1)
    # Not argmax, which could name the padding and has its own way with NaN.
    winners = (taps == largest[..., None]) | (taps != taps)
    return largest, xp.min(xp.where(winners, table, np.int64(math.prod(x.shape[2:]))), axis=-1)


def _lp(xp: Any, x: Any, *, norm_type: float, **geometry: Any) -> Any:
    need(abs(norm_type) > 0 and "float" in x.dtype.name)
    if math.isinf(norm_type):
        return xp.abs(_maximum(xp, xp.abs(x) if norm_type > 0 else -xp.abs(x), **geometry))
    table = _table(x, geometry)
    if norm_type < 0:  # the power of the padding would not be 0
        return xp.sum(gathered(xp, x**norm_type, table), axis=-1) ** (1 / norm_type)

    def norm(taps: Any, p: float, axis: int, keepdims: bool) -> Any:
        return xp.sum(taps**p, axis=axis) ** (1 / p)

    return scaled_norm(xp, norm, gathered(xp, x, table), norm_type, -1, keepdims=False)


def poolings(xp: Any) -> dict[str, Route]:
    """A route for every pooling."""
    reductions: dict[str, Compute] = {
        "adaptive_avg_pool{}d": in_float32(xp, partial(adaptive_average, xp)),
        "max_pool{}d": partial(_maximum, xp),
        "adaptive_max_pool{}d": partial(_maximum, xp),
        "max_pool{}d_with_indices": partial(_maximum_with_indices, xp),
        "adaptive_max_pool{}d_with_indices": partial(_maximum_with_indices, xp),
        "lp_pool{}d": in_float32(xp, partial(_lp, xp)),
    }
    why = "gathers each window and reduces it"
    return {f"avg_pool{rank}d": average_pooling(xp, rank) for rank in RANKS} | {
        name.format(rank): composite(in_layout(xp, rank, reduction), why)
        for name, reduction in reductions.items()
        for rank in RANKS
    }
