"""The variance and the root that normalisations divide by, with the ways they go wrong."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.numerics import maths as m
from xref.numerics import mistakes
from xref.numerics.arithmetic import current
from xref.numerics.error_model import Error
from xref.numerics.mistakes import Cause, Mistake
from xref.numerics.rounding import rounded
from xref.numerics.terms import Sums
from xref.numerics.value import Value

_EPS_OUTSIDE = Mistake(Cause.EPSILON, "eps is added after the square root, not under it.")
_EPS_AS_FLOOR = Mistake(Cause.EPSILON, "eps is a floor under the square root, and is not added.")
_ONE_PASS = "The variance is formed as E[x^2] - E[x]^2, which cancels."
# With a square of the mean that is below this many variances, one pass is as good as two.
_CANCELS = 4


def about_mean(squares: Value, x: Value, mean: Value, axes: Sequence[int]) -> Value:
    """`squares`, the sum along some kept axes of the squares of x less its `mean`."""
    arithmetic = current()
    count = x.size // max(mean.size, 1)
    if arithmetic.mistake and not x.is_complex and x.size:
        cancels = (mean.data * mean.data * count > _CANCELS * squares.data).any()
        offered = (*mistakes.padded(count), *(_one_pass(arithmetic.dtype) if cancels else ()))
        if mistake := arithmetic.mistaken(offered):
            if mistake.cause is Cause.PADDED_TILE:
                return squares + mean * mean * int(mistake.how[0])
            sums = Sums(count, tuple(axes), keepdims=True)
            spread = _one_pass_variance(sums.rows(x.data), *mistake.how)
            return squares.with_data(sums.of_rows(spread) * count)
    # An error in the mean moves every term, and adds its square to each.
    shift = Error(None, mean.error.variance)
    return squares.with_error(squares.error + shift.joint(shift).times(2 * count))


def root_with(eps: float, mean_square: Value) -> Value:
    """sqrt(mean_square + eps)."""
    mistake = m.mistaken(_EPS_OUTSIDE, _EPS_AS_FLOOR)
    if mistake is _EPS_OUTSIDE:
        return m.sqrt(mean_square) + eps
    return m.sqrt(m.maximum(mean_square, eps) if mistake else mean_square + eps)


@lru_cache
def _one_pass(dtype: str) -> tuple[Mistake, ...]:
    registers = "float64" if dtype == "float64" else "float32"
    narrow = [(dtype, "exact")] if dtype in dtypes.FLOATS and dtype != registers else []
    ways = [*((registers, order) for order in ("exact", "pairs", "in turn")), *narrow]
    return tuple(
        Mistake(Cause.ONE_PASS_VARIANCE, _ONE_PASS, (*way, fused))
        for way in ways
        for fused in (False, True)
    )


def _one_pass_variance(rows: Array, dtype: str, order: str, fused: bool) -> Array:
    def mean(terms: Array) -> Any:
        held = terms.astype(numpy_dtype(dtype))
        if order == "exact":
            total = held.astype(np.float64).sum(-1)
        else:
            total = held.sum(-1) if order == "pairs" else np.cumsum(held, -1)[..., -1]
        return rounded(np.asarray(np.asarray(total, np.float64) / rows.shape[-1]), dtype)

    square = np.asarray(mean(rows) ** 2)
    return np.asarray(
        np.maximum(mean(rows * rows) - (square if fused else rounded(square, dtype)), 0)
    )
