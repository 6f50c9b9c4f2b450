"""Reductions that pass over NaN elements."""

from functools import partial
from math import inf, nan

import numpy as np

from xref.ops.common.rank_zero import scalar_has_an_axis
from xref.ops.common.reducing import as_rows, extreme, extreme_at, samples_up_to, variance
from xref.ops.reduction._factors import FACTORS, product
from xref.ops.reduction._ordering import NAN_SAMPLES
from xref.spec import Array, Axis, Example, Output, Value, axes_of, backward, m, reduction, require
from xref.spec.accuracy import ACCUMULATED, PROPAGATED, SELECTED

FAMILY = "nan_skipping"
_ROWS = [[1.0, nan, 7.0], [nan, nan, nan]]
_total = partial(reduction, ACCUMULATED, more=NAN_SAMPLES)


def _filled(x: Value, stand_in: float) -> Value:
    return m.where(m.isnan(x), stand_in, x)


@scalar_has_an_axis
@samples_up_to(2_000_000)
@_total(aliases=["reduce_nansum"], examples=[Example(_ROWS, axis=1, gives=[8.0, 0.0])])
def nansum(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The sum along the axes, with NaN taken as 0."""
    return _filled(x, 0).sum(axes_of(axis, x.ndim), keepdims)


@scalar_has_an_axis
@samples_up_to(5000)
@_total(domain=FACTORS, examples=[Example(_ROWS, axis=1, gives=[7.0, 1.0])])
def nanprod(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The product along the axes, with NaN taken as 1."""
    rows, shape = as_rows(_filled(x, 1), axis, keepdims)
    return product(rows).reshape(*shape)


@scalar_has_an_axis
@samples_up_to(2_000_000)
@_total(examples=[Example(_ROWS, axis=1, gives=[4.0, nan])])
def nanmean(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The mean of the elements along the axes that are not NaN, or NaN if there are none."""
    axes = axes_of(axis, x.ndim)
    count: Array = np.asarray(np.sum(~m.isnan(x), axes, keepdims=keepdims))
    return _filled(x, 0).sum(axes, keepdims) / count


nansum_backward = backward(nansum, examples=[Example(3.0, [1.0, nan], gives=[3.0, 0.0])])
nanmean_backward = backward(
    nanmean, examples=[Example(3.0, [1.0, nan, 5.0], gives=[1.5, 0.0, 1.5])]
)

_spread = partial(
    reduction,
    PROPAGATED,
    variants=[{"correction": 0}, {"correction": 1}],
    more=NAN_SAMPLES,
    open_points="The result where an element is infinite.",
)


def _variance(x: Value, axis: Axis, keepdims: bool, correction: float, root: bool) -> Output:
    rows, shape = as_rows(x, axis, keepdims)
    spread = variance(rows, correction, counted=~m.isnan(rows))[0].reshape(*shape)
    infinite = np.asarray(m.isinf(rows).any(1)).reshape(shape)
    return Output(m.sqrt(spread) if root else spread, customary=infinite)


@scalar_has_an_axis
@samples_up_to(200_000)
@_spread(examples=[Example(_ROWS, axis=1, correction=1, gives=[18.0, nan])])
def nanvar(x: Value, *, axis: Axis = None, keepdims: bool = False, correction: float = 0) -> Output:
    """var of the elements along the axes that are not NaN."""
    return _variance(x, axis, keepdims, correction, root=False)


@scalar_has_an_axis
@samples_up_to(200_000)
@_spread(examples=[Example(_ROWS, axis=1, gives=[3.0, nan])])
def nanstd(x: Value, *, axis: Axis = None, keepdims: bool = False, correction: float = 0) -> Output:
    """std of the elements along the axes that are not NaN."""
    return _variance(x, axis, keepdims, correction, root=True)


_selection = partial(reduction, SELECTED, more=NAN_SAMPLES, empty=False, signed_zero=False)


def _located(x: Value, axis: Axis, keepdims: bool, largest: bool) -> tuple[Value, Output]:
    rows, shape = as_rows(x, axis, keepdims)
    require(rows.shape[1] > 0, "an empty axis has no largest or smallest element")
    filled = rows if m.is_integer() else _filled(rows, -inf if largest else inf)
    positions = np.argmax(rows == extreme(filled, largest), 1, keepdims=True)
    values = m.take_along_axis(rows, positions, 1).reshape(*shape)
    # NumPy does not tell a NaN from the infinity that stands in for it.
    unsure = (positions != extreme_at(filled, largest)).reshape(shape)
    return values, Output(
        positions.reshape(shape), open=m.isnan(values), customary=unsure, is_index=True
    )


@scalar_has_an_axis
@_selection(examples=[Example(_ROWS, axis=1, gives=[7.0, nan])])
def nanmax(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The largest element along the axes that is not NaN, or NaN if there is none."""
    return _located(x, axis, keepdims, largest=True)[0]


@scalar_has_an_axis
@_selection(examples=[Example(_ROWS, axis=1, gives=[1.0, nan])])
def nanmin(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Value:
    """The smallest element along the axes that is not NaN, or NaN if there is none."""
    return _located(x, axis, keepdims, largest=False)[0]


_position = partial(_selection, open_points="A row without a finite element.")


@scalar_has_an_axis
@_position(examples=[Example(_ROWS, axis=1, gives=[2, None])])
def nanargmax(x: Value, *, axis: int | None = None, keepdims: bool = False) -> Output:
    """The first position of nanmax along an axis, or in the flattened tensor."""
    return _located(x, axis, keepdims, largest=True)[1]


@scalar_has_an_axis
@_position(examples=[Example(_ROWS, axis=1, gives=[0, None])])
def nanargmin(x: Value, *, axis: int | None = None, keepdims: bool = False) -> Output:
    """The first position of nanmin along an axis, or in the flattened tensor."""
    return _located(x, axis, keepdims, largest=False)[1]
