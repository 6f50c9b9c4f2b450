"""Shared routes for reductions, scans, sorts and searches."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.attributes import axes, from_front, named_axes
from xref_adapters.common.stability import (
    cast,
    damping,
    in_float32,
    is_float,
    magnitude,
    without_overflow,
)
from xref_adapters.common.wrappers import own


def along_axes(function: Compute) -> Compute:
    """The route for a function with NumPy's `axis` and `keepdims`."""
    return lambda x, *, axis, **attrs: function(x, axis=axes(axis), **attrs)


def with_dtype(route: Compute, named: Callable[[str], Any]) -> Compute:
    """Passes `dtype` in the framework's own form. A gradient's request has none."""
    return lambda x, *, dtype=None, **attrs: route(x, dtype=dtype and named(dtype), **attrs)


def reduced_axes(x: Any, axis: Any) -> list[int]:
    rank = len(x.shape)
    named = named_axes(axis, rank)
    chosen = sorted({from_front(one, rank) for one in named})
    need(len(chosen) == len(named))
    return chosen


def count_along(x: Any, axis: Any) -> int:
    return math.prod(int(x.shape[n]) for n in reduced_axes(x, axis))


def kept_shape(x: Any, axis: Any, keepdims: bool) -> list[int]:
    chosen = reduced_axes(x, axis)
    return [1 if n in chosen else s for n, s in enumerate(x.shape) if keepdims or n not in chosen]


def on_rows(xp: Any, function: Compute) -> Compute:
    """The route for a function that reduces only one axis: the second of a matrix."""

    def route(x: Any, *, axis: Any, keepdims: bool, **attrs: Any) -> Any:
        rows, shape = x, kept_shape(x, axis, keepdims)
        for moved, n in enumerate(reduced_axes(x, axis)):
            rows = xp.moveaxis(rows, n - moved, -1)
        rows = xp.reshape(rows, [math.prod(shape), count_along(x, axis)])
        return xp.reshape(function(rows, **attrs), shape)

    return route


def _both(first: Compute, second: Compute) -> Compute:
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
        "aminmax": composite(_both(xp.min, xp.max)),
        "max_with_indices": composite(_with_position(xp, xp.max, argmax)),
        "min_with_indices": composite(_with_position(xp, xp.min, argmin)),
        "arg_max_with_value": composite(_both(argmax, xp.max)),
        "arg_min_with_value": composite(_both(argmin, xp.min)),
    }


def _with_correction(function: Compute) -> Compute:
    """The route for a function with NumPy's `ddof`."""

    def route(x: Any, *, axis: Any, keepdims: bool, correction: float) -> Any:
        whole = correction == int(correction)
        ddof = int(correction) if whole else correction
        return function(x, axis=axes(axis), keepdims=keepdims, ddof=ddof)

    return route


def scaled_spread(xp: Any, spread: Compute, power: int) -> Compute:
    """A variance (of power 2) or a deviation (of power 1), whose squares stay in range."""

    def route(x: Any, *, axis: Any, **attrs: Any) -> Any:
        if not is_float(x):
            return spread(x, axis=axis, **attrs)
        unit = (magnitude if power == 1 else damping)(xp, x, axes(axis))
        result = spread(x / unit, axis=axis, **attrs)
        unit = xp.reshape(unit, result.shape)
        return result * unit if power == 1 else result * unit * unit

    return in_float32(xp, route)


def with_mean(xp: Any, spread: Compute, power: int) -> Route:
    def route(x: Any, *, correction: float, **along: Any) -> Any:
        need(len(x.shape) or along["axis"] in (None, []))
        mean = without_overflow(xp, partial(along_axes(xp.mean), **along), x)
        return scaled_spread(xp, spread, power)(x, correction=correction, **along), mean

    return composite(in_float32(xp, route))


def nan_skipping_composites(xp: Any, argmax: Compute) -> Bindings:
    """For a framework without these. `argmax` takes a matrix and the axis 1."""

    def filled(rows: Any, stand_in: float) -> Any:
        need("float" in str(rows.dtype))
        return xp.where(rows == rows, rows, xp.zeros_like(rows) + stand_in)

    def spread(rows: Any, *, correction: float, power: int) -> Any:
        unit = (magnitude if power == 1 else damping)(xp, filled(rows, 0), 1)
        scaled, unit = variance(rows / unit, correction), unit[:, 0]
        return xp.sqrt(scaled) * unit if power == 1 else scaled * unit * unit

    def variance(rows: Any, correction: float) -> Any:
        need(math.isfinite(correction))
        count = cast(xp, xp.sum(xp.where(rows == rows, 1, 0), 1), rows.dtype)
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
        "nanvar": in_float32(xp, partial(spread, power=2)),
        "nanstd": in_float32(xp, partial(spread, power=1)),
        "nanmax": extreme(xp.amax, "-inf"),
        "nanmin": extreme(xp.amin, "inf"),
        "nanargmax": position(1),
        "nanargmin": position(-1),
    }
    return {name: composite(on_rows(xp, function)) for name, function in by_rows.items()}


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


def running_total(
    xp: Any, scan: Compute, dtype_named: Callable[[str], Any], *, own_initial: bool = True
) -> list[Compute | Route]:
    """The routes for a `scan` with the array API's attributes, which lack TensorFlow's two.

    Without `own_initial`, the scan's include_initial is a composition too.
    """

    def is_own(include_initial: bool, exclusive: bool, reverse: bool) -> bool:
        return not (exclusive or reverse) and (own_initial or not include_initial)

    def standard(x: Any, *, exclusive: bool, reverse: bool, **attrs: Any) -> Any:
        need(is_own(attrs["include_initial"], exclusive, reverse))
        return scan(x, **attrs)

    def extended(
        x: Any, *, axis: Any, dtype: Any, include_initial: bool, exclusive: bool, reverse: bool
    ) -> Any:
        need(not is_own(include_initial, exclusive, reverse))
        need(not (exclusive and include_initial))
        along = axis or 0
        x = xp.flip(x, (along,)) if reverse else x
        totals = scan(x, axis=axis, dtype=dtype, include_initial=include_initial or exclusive)
        if exclusive:
            totals = xp.moveaxis(xp.moveaxis(totals, along, 0)[:-1], 0, along)
        return xp.flip(totals, (along,)) if reverse else totals

    why = "its scans lack one of these attributes"
    return [with_dtype(standard, dtype_named), composite(with_dtype(extended, dtype_named), why)]


def plain_scan(scan: Compute, dtype_named: Callable[[str], Any]) -> Compute:
    """The route for a `scan(x, axis, dtype=)` that has no other attribute."""

    def route(x: Any, *, axis: int | None, dtype: str | None = None, **ways: bool) -> Any:
        need(not any(ways.values()) and (axis is not None or x.ndim == 1))
        return scan(x, axis or 0, dtype=dtype and dtype_named(dtype))

    return route


def running_extreme(xp: Any, fold: Compute, running_max: Compute) -> Route:
    """Values and positions, from scans along the last axis that give only values."""

    def route(x: Any, *, axis: int) -> Any:
        need(-len(x.shape) <= axis < len(x.shape))
        rows = xp.moveaxis(x, axis, -1)
        values = fold(rows)
        records = (rows == values) | (rows != rows)
        positions = xp.arange(rows.shape[-1])
        indices = running_max(xp.where(records, positions, xp.zeros_like(positions)))
        return xp.moveaxis(values, -1, axis), xp.moveaxis(indices, -1, axis)

    return composite(route, "it has no running extreme with indices")


def differences(diff: Compute) -> Compute:
    def route(x: Any, prepend: Any, append: Any, *, axis: int, n: int) -> Any:
        ends = {"prepend": prepend, "append": append}
        return diff(x, n, axis, **{name: end for name, end in ends.items() if end is not None})

    return route


def from_argsort(xp: Any, argsort: Compute) -> Bindings:
    """What follows from `argsort(x, axis=, descending=, stable=)`."""

    def sort_with_indices(x: Any, *, axis: int, **order: bool) -> Any:
        need(len(x.shape))
        indices = argsort(x, axis=axis, **order)
        return xp.take_along_axis(x, indices, axis), indices

    def one_of_each_row(x: Any, axis: int, keepdims: bool, rank_in: Compute) -> Any:
        need(-len(x.shape) <= axis < len(x.shape) and x.shape[axis])
        rows = sort_with_indices(xp.moveaxis(x, axis, -1), axis=-1, descending=False, stable=True)
        ranks = rank_in(*rows)
        parts = [xp.take_along_axis(part, ranks, -1) for part in rows]
        return [xp.moveaxis(part, -1, axis) if keepdims else xp.squeeze(part, -1) for part in parts]

    def kthvalue(x: Any, *, k: int, axis: int, keepdims: bool) -> Any:
        def kth(values: Any, indices: Any) -> Any:
            need(1 <= k <= values.shape[-1])
            return xp.zeros([*values.shape[:-1], 1], indices.dtype) + (k - 1)

        return one_of_each_row(x, axis, keepdims, kth)

    def most_frequent(values: Any, indices: Any) -> Any:
        need(values.shape[-1] <= 4096)  # every pair is compared
        same = xp.expand_dims(values, -1) == xp.expand_dims(values, -2)
        return xp.expand_dims(xp.argmax(xp.sum(xp.where(same, 1, 0), -1), -1), -1)

    return {
        "sort_with_indices": composite(sort_with_indices),
        "kthvalue": composite(kthvalue),
        "mode": composite(lambda x, **along: one_of_each_row(x, **along, rank_in=most_frequent)),
    }


def numpy_like(xp: Any, dtype_named: Callable[[str], Any]) -> Bindings:
    def median(native: Compute, skips_nan: bool) -> list[Compute | Route]:
        lower = lower_median(xp, xp.sort, skips_nan)
        return [along_axes(native), composite(lower, "its median of an even count is the midpoint")]

    def bucketize(x: Any, boundaries: Any, *, right: bool) -> Any:
        return xp.searchsorted(boundaries, x, "right" if right else "left")

    def histc(x: Any, *, bins: int, min: float, max: float) -> Any:
        need("float" in str(x.dtype) and min <= max and bins > 0)
        if min == max and x.size:
            min, max = float(x.min()), float(x.max())
        ends = (min - 1, max + 1) if min == max else (min, max)
        return xp.histogram(x, bins, ends)[0].astype(x.dtype)

    def consecutive(x: Any) -> Any:
        flat = x.reshape(-1)
        starts = xp.concatenate([xp.ones(min(flat.size, 1), bool), flat[1:] != flat[:-1]])
        runs = xp.cumsum(starts) - 1
        return flat[starts], runs.reshape(x.shape), xp.bincount(runs)

    plain = "mean all any count_nonzero nansum nanprod nanmean nanmax nanmin nanargmax nanargmin"
    var, std = _with_correction(xp.var), _with_correction(xp.std)
    return {
        **{name: along_axes(getattr(xp, name)) for name in plain.split()},
        "sum": with_dtype(along_axes(xp.sum), dtype_named),
        "prod": with_dtype(along_axes(xp.prod), dtype_named),
        **extremes(xp, xp.argmax, xp.argmin),
        "var": var,
        "std": std,
        "var_mean": with_mean(xp, var, 2),
        "std_mean": with_mean(xp, std, 1),
        "vector_norm": along_axes(lambda x, **attrs: xp.linalg.vector_norm(x, **attrs)),
        "nanvar": _with_correction(xp.nanvar),
        "nanstd": _with_correction(xp.nanstd),
        "median": median(xp.median, skips_nan=False),
        "nanmedian": median(xp.nanmedian, skips_nan=True),
        "quantile": _quantile(xp.quantile),
        "nanquantile": _quantile(xp.nanquantile),
        "diff": differences(xp.diff),
        "searchsorted": lambda x1, x2, sorter, *, side: xp.searchsorted(x1, x2, side, sorter),
        "bucketize": bucketize,
        **own(xp, "nonzero argwhere isin bincount allclose array_equal"),
        "histc": histc,
        "unique_values": lambda x: xp.unique_values(x),
        "unique_counts": lambda x: xp.unique_counts(x),
        "unique_inverse": lambda x: xp.unique_inverse(x),
        "unique_all": lambda x: xp.unique_all(x),
        "unique_consecutive": composite(consecutive),
    }
