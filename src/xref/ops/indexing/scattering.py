"""Scattering slices to rows, or to coordinates on the leading axes."""

from functools import partial
from math import nan, prod

import numpy as np

from xref.base.dtypes import ALL, NUMBERS
from xref.ops.common.copying import backward_of_linear, flat, result_shape
from xref.ops.common.groups import COMPLEX_PRODUCTS, EXTREME, Reduce, reduced_by_target
from xref.ops.common.indices import coordinates_in, subscripted, within
from xref.ops.common.outputs import value_of
from xref.ops.common.samples import BOX, MANY_ONES, MATRIX
from xref.ops.common.tilings import by_last_axis
from xref.ops.indexing import _writes
from xref.spec import Array, Example, Input, Output, Sample, Value, m, operator, require
from xref.spec.accuracy import ACCUMULATED, PROPAGATED, SELECTED
from xref.spec.sample import Shape
from xref.spec.signature import Index
from xref.spec.tiling import Tiling

FAMILY = "scattering"
_ROWS = [2.0, 3.0, 5.0], [0, 0, 1], [4.0, 0.5, -1.0]
_POINTS = [[2.0, 3.0], [5.0, 7.0]], [[0, 1], [0, 1], [1, 0]], [4.0, 0.5, -1.0]


def _to_rows(x: Value | Array, indices: Array, updates: Value | Array) -> _writes.Writes:
    targets = subscripted(x.shape, [indices])
    fits = updates.shape in ((), targets.shape)
    require(fits, f"updates must be a scalar or have shape {list(targets.shape)}")
    return _writes.Writes.of(targets, updates.shape)


def _to_points(x: Value | Array, indices: Array, updates: Value | Array) -> _writes.Writes:
    return _points_in(x.shape, indices, updates.shape)


def _points_in(shape: Shape, indices: Array, updates: Shape) -> _writes.Writes:
    require(indices.ndim >= 1 and shape, "indices and the result must have at least one axis")
    require(indices.shape[-1] <= len(shape), "indices has more coordinates than there are axes")
    # A new axis gives the targets their shape even when the rows of indices are empty.
    columns = [np.zeros(indices.shape[:-1], int), *np.moveaxis(indices, -1, 0)]
    targets = subscripted((1, *shape), columns)
    require(updates == targets.shape, f"updates must have shape {list(targets.shape)}")
    return _writes.Writes.of(targets, updates)


def _by_columns(x: Array, indices: Array, updates: Array) -> Tiling | None:
    return by_last_axis(x, indices, updates, positions=(0, 2)) if updates.ndim else None


def _by_columns_beyond_points(x: Array, indices: Array, updates: Array) -> Tiling | None:
    return _by_columns(x, indices, updates) if indices.shape[-1] < x.ndim else None


_by_rows = partial(
    operator,
    samples=[
        Sample(MATRIX, Input((3,), values=(3, 0, 2)), (3, 7)),
        Sample(MATRIX, (6,), (6, 7)),
        Sample(BOX, Input((2, 2), "int32"), (2, 2, 4, 5)),
        Sample(MATRIX, (3,), ()).edge("one update for all"),
        Sample((3,), (0,), (0,)).edge("no updates"),
        Sample((3,), Input((2,), fill=3), (2,)).invalid("an index past the end"),
        Sample(MATRIX, (3,), (3, 6)).invalid("rows of another shape"),
    ],
    domain={"indices": within("x", 0)},
    tiling=_by_columns,
)


_by_points = partial(
    operator,
    samples=[
        Sample(BOX, Input((3, 2), values=(2, 3, 0, 1, 2, 0)), (3, 5)),
        Sample(MATRIX, (9, 1), (9, 7)),
        Sample(BOX, Input((2, 9, 3), "int32"), (2, 9)),
        Sample((3,), (0, 1), (0,)).edge("no updates"),
        Sample((2,), Input((4099, 1), fill=1), MANY_ONES).edge("one crowded position"),
        Sample((3,), Input((2, 1), fill=3), (2,)).invalid("an index past the end"),
        Sample(MATRIX, (3, 1), (3, 6)).invalid("slices of another shape"),
    ],
    domain={"indices": lambda draw: coordinates_in(draw, draw.shapes["x"])},
    tiling=_by_columns_beyond_points,
)


def _extremes(x: Value, updates: Value, writes: _writes.Writes, how: Reduce) -> Output:
    result = value_of(_writes.combined(x, updates, writes, how))
    return Output(result, customary=m.isnan(result) & writes.reached(x.shape))


@_by_rows(
    SELECTED,
    dtypes=ALL,
    verify=_writes.one_update_stays(_to_rows),
    open_points=_writes.DUPLICATE_INDICES,
    examples=[Example([[1.0, 2.0], [3.0, 4.0]], [1], [[nan, 9.0]], gives=[[1, 2], [nan, 9]])],
)
def scatter_update(x: Value, indices: Index, updates: Value) -> Output:
    """x with row indices[i] replaced by updates[i], for every place i in indices."""
    return _writes.overwritten(x, updates, _to_rows(x, indices, updates))


@_by_rows(ACCUMULATED, dtypes=NUMBERS, examples=[Example(*_ROWS, gives=[-2.5, 4.0, 5.0])])
def scatter_sub(x: Value, indices: Index, updates: Value) -> Output:
    """x with updates[i] subtracted from row indices[i], for every place i in indices."""
    return _writes.combined(x, -updates, _to_rows(x, indices, updates), "sum")


@_by_rows(
    PROPAGATED,
    dtypes=NUMBERS,
    open_points=COMPLEX_PRODUCTS,
    examples=[Example(*_ROWS, gives=[4.0, -3.0, 5.0])],
)
def scatter_mul(x: Value, indices: Index, updates: Value) -> Output:
    """x with row indices[i] multiplied by updates[i], for every place i in indices."""
    return _writes.combined(x, updates, _to_rows(x, indices, updates), "prod")


@_by_rows(PROPAGATED, examples=[Example(*_ROWS, gives=[1.0, -3.0, 5.0])])
def scatter_div(x: Value, indices: Index, updates: Value) -> Value:
    """x with row indices[i] divided by updates[i], for every place i in indices."""
    writes = _to_rows(x, indices, updates)
    divisors = reduced_by_target(flat(updates)[writes.sources], writes.targets, x.size, "prod", 1)
    return m.where(writes.reached(x.shape), x / divisors.reshape(*x.shape), x)


@_by_rows(SELECTED, **EXTREME, examples=[Example(*_ROWS, gives=[4.0, 3.0, 5.0])])
def scatter_max(x: Value, indices: Index, updates: Value) -> Output:
    """x with row indices[i] raised to at least updates[i], for every place i in indices."""
    return _extremes(x, updates, _to_rows(x, indices, updates), "amax")


@_by_rows(SELECTED, **EXTREME, examples=[Example(*_ROWS, gives=[0.5, -1.0, 5.0])])
def scatter_min(x: Value, indices: Index, updates: Value) -> Output:
    """x with row indices[i] lowered to at most updates[i], for every place i in indices."""
    return _extremes(x, updates, _to_rows(x, indices, updates), "amin")


@_by_points(
    SELECTED,
    dtypes=ALL,
    verify=_writes.one_update_stays(_to_points),
    aliases=["tensor_scatter_nd_update", "tensor_scatter_update"],
    open_points=_writes.DUPLICATE_INDICES,
    examples=[Example([[1.0, 2.0], [3.0, 4.0]], [[1, 0]], [9.0], gives=[[1, 2], [9, 4]])],
)
def scatter_nd_update(x: Value, indices: Index, updates: Value) -> Output:
    """x with updates[i] written at the coordinates indices[i], a row of the last axis."""
    return _writes.overwritten(x, updates, _to_points(x, indices, updates))


@_by_points(
    ACCUMULATED,
    dtypes=NUMBERS,
    aliases=["tensor_scatter_nd_add", "tensor_scatter_add"],
    examples=[Example(*_POINTS, gives=[[2.0, 7.5], [4.0, 7.0]])],
)
def scatter_nd_add(x: Value, indices: Index, updates: Value) -> Output:
    """x with updates[i] added at the coordinates indices[i], a row of the last axis."""
    return _writes.combined(x, updates, _to_points(x, indices, updates), "sum")


@_by_points(
    ACCUMULATED,
    dtypes=NUMBERS,
    aliases=["tensor_scatter_nd_sub", "tensor_scatter_sub"],
    examples=[Example(*_POINTS, gives=[[2.0, -1.5], [6.0, 7.0]])],
)
def scatter_nd_sub(x: Value, indices: Index, updates: Value) -> Output:
    """x with updates[i] subtracted at the coordinates indices[i], a row of the last axis."""
    return _writes.combined(x, -updates, _to_points(x, indices, updates), "sum")


@_by_points(
    SELECTED,
    **EXTREME,
    aliases=["tensor_scatter_nd_max"],
    examples=[Example(*_POINTS, gives=[[2.0, 4.0], [5.0, 7.0]])],
)
def scatter_nd_max(x: Value, indices: Index, updates: Value) -> Output:
    """x raised to at least updates[i] at the coordinates indices[i], a row of the last axis."""
    return _extremes(x, updates, _to_points(x, indices, updates), "amax")


@_by_points(
    SELECTED,
    **EXTREME,
    aliases=["tensor_scatter_nd_min"],
    examples=[Example(*_POINTS, gives=[[2.0, 0.5], [-1.0, 7.0]])],
)
def scatter_nd_min(x: Value, indices: Index, updates: Value) -> Output:
    """x lowered to at most updates[i] at the coordinates indices[i], a row of the last axis."""
    return _extremes(x, updates, _to_points(x, indices, updates), "amin")


@operator(
    ACCUMULATED,
    [
        Sample((9, 2), (9, 5), shape=list(BOX)),
        Sample(Input((2, 9, 2), "int32"), (2, 9), shape=list(MATRIX)),
        Sample((0, 1), (0,), shape=[3]).edge("no updates"),
        Sample(Input((4099, 1), fill=1), MANY_ONES, shape=[2]).edge("one crowded position"),
        Sample(Input((2, 1), fill=3), (2,), shape=[3]).invalid("an index past the end"),
    ],
    dtypes=NUMBERS,
    domain={"indices": lambda draw: coordinates_in(draw, draw.attrs["shape"])},
    examples=[Example(*_POINTS[1:], shape=[2, 2], gives=[[0.0, 4.5], [-1.0, 0.0]])],
)
def scatter_nd(indices: Index, updates: Value, *, shape: list[int]) -> Value:
    """Zeros with updates[i] added at the coordinates indices[i], a row of the last axis."""
    writes = _points_in(result_shape(shape), indices, updates.shape)
    totals = reduced_by_target(flat(updates), writes.targets, prod(shape), "sum")
    return totals.reshape(*shape)


GRADIENTS = [backward_of_linear(op) for op in (scatter_nd, scatter_nd_add)]
