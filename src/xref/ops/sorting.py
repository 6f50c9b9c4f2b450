"""Sorting and selection by order. NaN counts as the largest value, though no source fixes that."""

from collections.abc import Iterator, Sequence

import numpy as np

from xref.spec import (
    REALS,
    Array,
    Claim,
    Example,
    Output,
    Sample,
    Value,
    axis_of,
    m,
    reduction,
    require,
)
from xref.spec.accuracy import SELECTED


def _order(x: Value, axis: int, descending: bool) -> Array:
    """The positions that sort x, with ties left in their order."""
    keys = x.nearest()
    if not descending:
        return np.argsort(keys, axis, kind="stable")
    backwards = np.argsort(np.flip(keys, axis), axis, kind="stable")
    return np.asarray(x.shape[axis] - 1 - np.flip(backwards, axis))


def _indices_fit_values(
    answer: Sequence[Array], expected: Sequence[Array], x: Array, *, axis: int, **attrs: object
) -> Iterator[Claim]:
    values, indices = answer
    inside = (indices >= 0) & (indices < x.shape[axis])
    yield Claim("every index lies inside the axis", np.count_nonzero(~inside))
    if inside.all():
        chosen = np.take_along_axis(x, indices.astype(np.int64), axis)
        other = (chosen != values) & ((chosen == chosen) | (values == values))
        yield Claim("each index points at its value", np.count_nonzero(other))
        repeated = np.diff(np.sort(indices, axis), axis=axis) == 0
        yield Claim("no index is repeated", np.count_nonzero(repeated))


@reduction(
    SELECTED,
    dtypes=REALS,
    variants=[{"k": 1}, {"k": 7}, {"k": 3, "largest": False}],
    more=[Sample((5, 35), k=0).edge("k of 0"), Sample((5, 35), k=36).invalid("k above the size")],
    empty=False,
    signed_zero=False,
    verify=_indices_fit_values,
    aliases=["top_k", "top_k_v2"],
    open_points="Which of equal elements is taken. Where NaN ranks.",
    examples=[Example([4.0, 8.0, 6.0], k=2, gives=([8.0, 6.0], [1, 2]))],
)
def topk(x: Value, *, k: int, axis: int = -1, largest: bool = True) -> tuple[Output, Output]:
    """The k largest (or smallest) elements along an axis, in order, and their indices."""
    axis = axis_of(axis, x.ndim)
    require(0 <= k <= x.shape[axis], f"k must be from 0 to the size of the axis, {x.shape[axis]}")
    indices = np.take(_order(x, axis, largest), np.arange(k), axis)
    has_nan = np.any(m.isnan(x), axis, keepdims=True)
    values = Output(m.take_along_axis(x, indices, axis), customary=has_nan)
    return values, Output(indices, is_index=True, by_property=True)
