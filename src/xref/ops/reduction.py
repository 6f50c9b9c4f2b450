"""Reductions along axes."""

from math import inf, nan

import numpy as np

from xref.ops._reducing import INTEGER_TOTALS, as_rows, widened_integer
from xref.spec import (
    INEXACT,
    NUMBERS,
    REALS,
    Axis,
    Example,
    Latitude,
    Output,
    Value,
    axes_of,
    backward,
    m,
    reduction,
    require,
)
from xref.spec.accuracy import ACCUMULATED, SELECTED


@reduction(
    ACCUMULATED,
    dtypes=NUMBERS,
    works_in=widened_integer,
    conventions=INTEGER_TOTALS,
    aliases=["reduce_sum"],
    examples=[
        Example([[1.0, 2.0], [inf, -inf]], axis=1, gives=[3.0, nan]),
        Example([1e30, 1.0, -1e30], gives=1.0),
        Example([120, 90], gives=210, of="int8"),
    ],
)
def sum_(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The sum along the axes. Integers are summed in 64 bits. No axes means no summing."""
    return x.sum(axes_of(axis, x.ndim), keepdims)


@reduction(
    ACCUMULATED,
    dtypes=INEXACT,
    aliases=["reduce_mean"],
    open_points="The dtype of a mean of integers. Which parts of a complex NaN are NaN.",
    examples=[
        Example([[1.0, 2.0], [3e38, 3e38]], axis=1, gives=[1.5, 3e38]),
        Example([], gives=nan),
    ],
)
def mean(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Output:
    """The arithmetic mean along the axes. The mean of nothing is NaN."""
    average = m.mean(x, axes_of(axis, x.ndim), keepdims)
    return Output(average, limit=x.is_complex and ~m.isfinite(average))


mean_backward = backward(
    mean,
    dtypes=INEXACT,
    nonfinite=Latitude.LIMIT,
    open_points="A complex gradient that is infinite.",
    examples=[Example(3.0, [1.0, nan], gives=[1.5, 1.5])],
)


@reduction(
    SELECTED,
    dtypes=REALS,
    signed_zero=False,
    aliases=["amax", "reduce_max"],
    open_points="The maximum of nothing.",
    examples=[Example([[1.0, 2.0], [nan, 3.0]], axis=1, gives=[2.0, nan])],
)
def max_(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value | Output:
    """The largest element along the axes, or NaN if there is one."""
    rows, shape = as_rows(x, axis, keepdims)
    if rows.shape[1] == 0:
        return Output(m.zeros(shape), open=True)
    return m.amax(rows, 1).reshape(*shape)


@reduction(
    SELECTED,
    dtypes=REALS,
    empty=False,
    aliases=["arg_max", "arg_max_v2"],
    open_points="Whether a NaN counts as the largest element.",
    examples=[Example([[1.0, 7.0, 7.0], [9.0, 0.0, 1.0]], axis=1, gives=[1, 0])],
)
def argmax(x: Value, *, axis: int | None = None, keepdims: bool = False) -> Output:
    """The first position of the largest element along an axis, or in the flattened tensor."""
    rows, shape = as_rows(x, axis, keepdims)
    require(rows.shape[1] > 0, "an empty axis has no largest element")
    has_nan = np.any(m.isnan(rows), axis=1).reshape(shape)
    return Output(m.argmax(rows, 1).reshape(shape), customary=has_nan, is_index=True)
