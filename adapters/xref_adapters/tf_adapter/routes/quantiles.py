import math
from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.quantiles import lower_median
from xref_adapters.common.reduction import on_rows
from xref_adapters.tf_adapter import xp


def _sorted(rows: Any) -> Any:
    """tf.sort leaves a row with a NaN out of order."""
    if not rows.dtype.is_floating:
        return tf.sort(rows)
    nans = tf.math.is_nan(rows)
    ranked = tf.sort(tf.where(nans, xp.asarray(math.inf, rows.dtype), rows))
    last = tf.sort(tf.cast(nans, tf.int32)) > 0
    return tf.where(last, xp.asarray(math.nan, rows.dtype), ranked)


def _quantile(rows: Any, *, q: float, interpolation: str, skips_nan: bool) -> Any:
    need(0 <= q <= 1 and rows.shape[1] and rows.dtype.is_floating)
    ranked, count = _sorted(rows), tf.math.count_nonzero(rows == rows, 1, dtype=tf.float64)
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


BINDINGS: Bindings = {
    "median": composite(lower_median(xp, _sorted, skips_nan=False)),
    "nanmedian": composite(lower_median(xp, _sorted, skips_nan=True)),
    "quantile": composite(on_rows(xp, partial(_quantile, skips_nan=False))),
    "nanquantile": composite(on_rows(xp, partial(_quantile, skips_nan=True))),
}
