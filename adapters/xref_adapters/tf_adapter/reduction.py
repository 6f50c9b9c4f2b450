"""TensorFlow's routes for reductions, scans, sorts and searches."""

import math
from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common import reduction as shared
from xref_adapters.common.wrappers import native_if
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.wrappers import from_numpy_api


def _cast_first(x: Any, dtype: str | None) -> Any:
    """What the `dtype` of a total asks for, and no total of TensorFlow's takes."""
    if dtype is None:
        return x
    need(not x.dtype.is_complex or tf.as_dtype(dtype).is_complex)
    return tf.cast(x, dtype)


def _in_dtype(total: Compute) -> list[Compute | Route]:
    return native_if(
        lambda x, *, dtype=None, **_: dtype is None,
        lambda x, *, dtype=None, **along: total(_cast_first(x, dtype), **along),
        "its function takes no dtype",
    )


def _of_truth_values(fold: Compute) -> list[Compute | Route]:
    def route(x: Any, **along: Any) -> Any:
        return fold(x if x.dtype.is_bool else tf.not_equal(x, tf.zeros([], x.dtype)), **along)

    return native_if(lambda x, **_: x.dtype.is_bool, route, "its function takes only booleans")


def _position(function: Compute) -> Compute:
    def route(x: Any, *, axis: int | None, keepdims: bool) -> Any:
        if axis is None:
            position = function(tf.reshape(x, [-1]))
            return tf.reshape(position, [1] * x.shape.rank) if keepdims else position
        return tf.expand_dims(function(x, axis), axis) if keepdims else function(x, axis)

    return route


def _aminmax(x: Any, *, axis: int | None, keepdims: bool) -> Any:
    need(shared.count_along(x, axis))
    return tf.reduce_min(x, axis, keepdims), tf.reduce_max(x, axis, keepdims)


def _rescaled(spread: Compute, power: float) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, correction: float) -> Any:
        need(math.isfinite(correction))
        count = shared.count_along(x, axis)
        factor = (count / (count - correction)) ** power if count > correction else math.nan
        return spread(x, axis, keepdims) * factor

    return route


def _spread(spread: Compute, power: float) -> list[Compute | Route]:
    def uncorrected(x: Any, *, axis: Any, keepdims: bool, correction: float) -> Any:
        need(correction == 0)
        return spread(x, axis, keepdims)

    corrected = shared.scaled_spread(xp, _rescaled(spread, power), int(2 * power))
    return [uncorrected, composite(corrected, "its function takes no correction")]


def _moments(x: Any, *, axis: Any, keepdims: bool, correction: float) -> Any:
    need(correction == 0 and x.dtype.is_floating and x.shape.rank)
    return tf.nn.moments(x, shared.reduced_axes(x, axis), keepdims=keepdims)[::-1]


def _vector_norm(x: Any, *, axis: Any, keepdims: bool, ord: float) -> Any:
    need(ord > 0)
    if isinstance(axis, list):  # two axes would ask for a matrix norm
        return shared.on_rows(xp, lambda rows: _vector_norm(rows, axis=1, keepdims=False, ord=ord))(
            x, axis=axis, keepdims=keepdims
        )
    return tf.math.real(tf.norm(x, ord, axis, keepdims))


def low_order_norm(x: Any, *, ord: float, **along: Any) -> Any:
    need(ord <= 0 and not x.dtype.is_integer)
    sizes = tf.abs(x)
    if ord == 0:
        return tf.cast(tf.math.count_nonzero(x, **along), sizes.dtype)
    if ord == -math.inf:
        return tf.reduce_min(sizes, **along)
    return tf.reduce_sum(sizes**ord, **along) ** (1 / ord)


def _sorted_rows(rows: Any) -> Any:
    """tf.sort leaves a row with a NaN out of order."""
    if not rows.dtype.is_floating:
        return tf.sort(rows)
    nans = tf.math.is_nan(rows)
    ranked = tf.sort(tf.where(nans, xp.asarray(math.inf, rows.dtype), rows))
    last = tf.sort(tf.cast(nans, tf.int32)) > 0
    return tf.where(last, xp.asarray(math.nan, rows.dtype), ranked)


def _quantile(rows: Any, *, q: float, interpolation: str, skips_nan: bool) -> Any:
    need(0 <= q <= 1 and rows.shape[1] and rows.dtype.is_floating)
    ranked, count = _sorted_rows(rows), tf.math.count_nonzero(rows == rows, 1, dtype=tf.float64)
    rank = tf.maximum(count - 1, 0) * q
    if not skips_nan:
        rank = tf.where(count < rows.shape[1], tf.cast(rows.shape[1] - 1, rank.dtype), rank)
    below, above, nearest = (
        tf.gather(ranked, tf.cast(whole(rank), tf.int64), batch_dims=1)
        for whole in (tf.floor, tf.math.ceil, tf.round)
    )
    if interpolation in ("linear", "midpoint"):
        share = tf.cast(rank - tf.floor(rank), rows.dtype) if interpolation == "linear" else 0.5
        return below * (1 - share) + above * share
    return {"lower": below, "higher": above, "nearest": nearest}[interpolation]


def _running_total(scan: Compute, identity: Compute) -> list[Compute | Route]:
    def route(
        x: Any,
        *,
        axis: int | None,
        include_initial: bool,
        exclusive: bool,
        reverse: bool,
        dtype: str | None = None,
    ) -> Any:
        need((axis is not None or x.shape.rank == 1) and not (include_initial and exclusive))
        totals = scan(_cast_first(x, dtype), axis or 0, exclusive, reverse)
        if not include_initial:
            return totals
        shape = totals.shape.as_list()
        shape[axis or 0] = 1
        start = identity(shape, totals.dtype)
        return tf.concat([totals, start] if reverse else [start, totals], axis or 0)

    return native_if(
        lambda x, *, include_initial, dtype=None, **_: not (include_initial or dtype),
        route,
        "its scans have neither dtype nor include_initial",
    )


def _by_doubling(fold: Compute, rows: Any) -> Any:
    step = 1
    while step < rows.shape[-1]:
        rows = tf.concat([rows[..., :step], fold(rows[..., step:], rows[..., :-step])], -1)
        step *= 2
    return rows


def _diff(x: Any, prepend: Any, append: Any, *, axis: int, n: int) -> Any:
    parts = [part for part in (prepend, x, append) if part is not None]
    joined = tf.concat(parts, axis)
    return tf.experimental.numpy.diff(joined if n else x, n, axis)


_running_max = partial(_by_doubling, tf.maximum)


def _top_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(largest and -x.shape.rank <= axis < x.shape.rank)
    return [xp.moveaxis(part, -1, axis) for part in tf.math.top_k(xp.moveaxis(x, axis, -1), k)]


def _smallest_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(not largest and -x.shape.rank <= axis < x.shape.rank and 0 <= k <= x.shape[axis])
    rows = xp.moveaxis(x, axis, -1)
    indices = tf.argsort(rows, stable=True)[..., :k]
    values = tf.gather(rows, indices, batch_dims=x.shape.rank - 1)
    return xp.moveaxis(values, -1, axis), xp.moveaxis(indices, -1, axis)


def _sort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    return tf.sort(x, axis, "DESCENDING" if descending else "ASCENDING")


def _argsort(x: Any, *, axis: int, descending: bool, stable: bool) -> Any:
    return tf.argsort(x, axis, "DESCENDING" if descending else "ASCENDING", stable)


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: str) -> Any:
    need(x1.shape.rank == 1 and (sorter is None or sorter.shape == x1.shape))
    edges = x1 if sorter is None else tf.gather(x1, sorter)
    return tf.reshape(tf.searchsorted(edges, tf.reshape(x2, [-1]), side), x2.shape)


def _bucketize(x: Any, boundaries: Any, *, right: bool) -> Any:
    return _searchsorted(boundaries, x, None, side="right" if right else "left")


def _nonzero(x: Any) -> Any:
    need(x.shape.rank)
    return tf.unstack(tf.where(x), x.shape.rank, axis=1)


def _isin(x1: Any, x2: Any, *, invert: bool) -> Any:
    found = tf.reduce_any(tf.reshape(x1, [-1, 1]) == tf.reshape(x2, [1, -1]), 1)
    return tf.reshape(found != invert, x1.shape)


def _bincount(x: Any, weights: Any, *, minlength: int) -> Any:
    need(x.shape.rank == 1)
    return tf.math.bincount(x, weights, minlength)


def _histc(x: Any, *, bins: int, min: float, max: float) -> Any:
    need(x.dtype.is_floating and min <= max and math.isfinite(max - min))
    flat = tf.reshape(x, [-1])
    if min == max and flat.shape[0]:
        need(tf.executing_eagerly())
        min, max = float(tf.reduce_min(flat)), float(tf.reduce_max(flat))
        need(math.isfinite(max - min))
    ends = xp.asarray([min - 1, max + 1] if min == max else [min, max], x.dtype)
    inside = flat[(flat >= ends[0]) & (flat <= ends[1])]
    return tf.cast(tf.histogram_fixed_width(inside, ends, bins), x.dtype)


def _flat(x: Any) -> Any:
    return tf.reshape(x, [-1])


def _unique_inverse(x: Any) -> Any:
    values, inverse = tf.unique(_flat(x))
    return values, tf.reshape(inverse, x.shape)


def _unique_all(x: Any) -> Any:
    values, inverse, counts = tf.unique_with_counts(_flat(x))
    first = tf.math.unsorted_segment_min(tf.range(tf.size(x)), inverse, tf.size(values))
    return values, first, tf.reshape(inverse, x.shape), counts


def _unique_consecutive(x: Any) -> Any:
    flat = _flat(x)
    starts = tf.concat([tf.ones(min(flat.shape[0], 1), tf.bool), flat[1:] != flat[:-1]], 0)
    runs = tf.cumsum(tf.cast(starts, tf.int32)) - 1
    return flat[starts], tf.reshape(runs, x.shape), tf.unique_with_counts(runs).count


BINDINGS: Bindings = {
    "sum": _in_dtype(tf.reduce_sum),
    "prod": _in_dtype(tf.reduce_prod),
    "mean": tf.reduce_mean,
    "all": _of_truth_values(tf.reduce_all),
    "any": _of_truth_values(tf.reduce_any),
    "count_nonzero": tf.math.count_nonzero,
    **shared.extremes(xp, _position(tf.argmax), _position(tf.argmin)),
    "aminmax": composite(_aminmax),
    "var": _spread(tf.math.reduce_variance, 1),
    "std": _spread(tf.math.reduce_std, 0.5),
    "var_mean": [_moments, shared.with_mean(xp, _rescaled(tf.math.reduce_variance, 1), 2)],
    "std_mean": shared.with_mean(xp, _rescaled(tf.math.reduce_std, 0.5), 1),
    "vector_norm": [_vector_norm, composite(low_order_norm, "its norm takes only positive orders")],
    **shared.nan_skipping_composites(xp, tf.argmax),
    "nansum": shared.along_axes(tf.experimental.numpy.nansum),
    "nanprod": shared.along_axes(tf.experimental.numpy.nanprod),
    "nanmean": shared.along_axes(tf.experimental.numpy.nanmean),
    "median": composite(shared.lower_median(xp, _sorted_rows, skips_nan=False)),
    "nanmedian": composite(shared.lower_median(xp, _sorted_rows, skips_nan=True)),
    "quantile": composite(shared.on_rows(xp, partial(_quantile, skips_nan=False))),
    "nanquantile": composite(shared.on_rows(xp, partial(_quantile, skips_nan=True))),
    "cumulative_sum": _running_total(tf.cumsum, tf.zeros),
    "cumulative_prod": _running_total(tf.math.cumprod, tf.ones),
    "cummax": shared.running_extreme(xp, _running_max, _running_max),
    "cummin": shared.running_extreme(xp, partial(_by_doubling, tf.minimum), _running_max),
    "diff": native_if(
        lambda x, prepend, append, **_: prepend is None and append is None,
        _diff,
        "its diff has neither prepend nor append",
    ),
    **shared.from_argsort(xp, _argsort),
    "sort": _sort,
    "argsort": _argsort,
    "topk": [_top_k, composite(_smallest_k, "it has no function for the smallest")],
    "searchsorted": native_if(
        lambda x1, x2, sorter, **_: sorter is None, _searchsorted, "its own takes no sorter"
    ),
    "bucketize": _bucketize,
    "nonzero": _nonzero,
    "argwhere": tf.where,
    "isin": composite(_isin),
    **from_numpy_api("allclose array_equal"),
    "bincount": _bincount,
    "histc": composite(_histc, "its histogram counts what lies outside in the outermost bins"),
    "unique_values": lambda x: tf.unique(_flat(x)).y,
    "unique_counts": lambda x: tf.unique_with_counts(_flat(x))[::2],
    "unique_inverse": _unique_inverse,
    "unique_all": composite(_unique_all, "its function gives no first positions"),
    "unique_consecutive": composite(_unique_consecutive),
}
