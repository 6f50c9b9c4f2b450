"""Picking elements by index or by mask."""

from collections.abc import Sequence
from functools import partial
from math import nan
from typing import Any

import numpy as np

from xref.ops.common import copying
from xref.ops.common.indices import (
    coordinates_in,
    elements_named,
    slices_named,
    subscripted,
    within,
    within_every_axis,
)
from xref.ops.common.samples import BOX, MANY_ONES, MATRIX, RANK_9, TWO_BY_THREE
from xref.ops.common.tilings import beside_axis
from xref.spec import Array, Example, Input, Output, Sample, Value
from xref.spec.checks import axis_of, broadcast, require
from xref.spec.operator import Operator
from xref.spec.signature import Index, Mask

FAMILY = "gathering"
_lenient = partial(
    copying.moving,
    domain={"indices": within("x")},
    open_points="What an index outside its axis gives.",
)


def _made_safe(index: Array, size: int, *, from_end: bool) -> tuple[Array, Array]:
    """Indices that are safe to use, and where they were outside the axis."""
    require(size or not index.size, "an empty axis has nothing to index")
    outside = (index < (-size if from_end else 0)) | (index >= size)
    return np.where(outside, 0, index), np.asarray(outside)


def _picked_or_open(
    x: Value, subscript: Sequence[Any], outside: Array, first_axis: int = 0
) -> Output:
    """x[subscript], unspecified wherever `outside`, whose axes start at the result's first_axis."""
    result = copying.picked(x, subscript)
    trailing = result.ndim - first_axis - outside.ndim
    return Output(result, open=outside.reshape(outside.shape + (1,) * trailing))


@_lenient(
    [
        Sample(BOX, (6,), axis=1),
        Sample(BOX, Input((6,), "int32", range=(-5, 4)), axis=-1),
        Sample(BOX, (2, 3), axis=0),
        Sample(MATRIX, (9,)),
        Sample(BOX, (), axis=1).edge("a scalar index"),
        Sample(BOX, (0,), axis=1).edge("no indices"),
        Sample(RANK_9, (2,), axis=4).edge("rank 9"),
        Sample((2,), MANY_ONES).edge("one crowded position"),
        Sample((3,), Input((2,), values=(1, 3))).edge("an index past the end"),
        Sample(BOX, Input((2,), fill=0), axis=3).invalid("axis out of range"),
    ],
    examples=[
        Example(TWO_BY_THREE, [-1, 0], axis=1, gives=[[3.0, 1.0], [6.0, 4.0]]),
        Example(TWO_BY_THREE, [4, 6], gives=[5.0, None]),
    ],
)
def take(x: Value, indices: Index, *, axis: int | None = None) -> Output:
    """The slices at these indices along an axis, or the elements of the flattened x.

    The axes of indices take that axis's place. A negative index counts from the end.
    """
    x, axis = (copying.flat(x), 0) if axis is None else (x, axis_of(axis, x.ndim))
    safe, outside = _made_safe(indices, x.shape[axis], from_end=True)
    return _picked_or_open(x, copying.along(axis, safe), outside, axis)


@_lenient(
    [
        Sample(BOX, (3, 4, 7)),
        Sample(BOX, (1, 6, 5), axis=1),
        Sample((1, 4, 5), Input((3, 4, 2), "int32", range=(-5, 4))),
        Sample(BOX, (3, 4, 0)).edge("no indices"),
        Sample(RANK_9, RANK_9, axis=4).edge("rank 9"),
        Sample((3,), Input((2,), values=(1, 3))).edge("an index past the end"),
        Sample(BOX, (2, 4, 5)).invalid("shapes that do not broadcast"),
    ],
    aliases=["take_along_dim"],
    examples=[Example(TWO_BY_THREE, [[-1, 0], [1, 1]], gives=[[3.0, 1.0], [5.0, 5.0]])],
    tiling=beside_axis,
)
def take_along_axis(x: Value, indices: Index, *, axis: int = -1) -> Output:
    """For each place in indices, the element of x there but with that index along axis.

    The other axes broadcast. A negative index counts from the end.
    """
    require(x.ndim == indices.ndim, "x and indices must have the same rank")
    axis = axis_of(axis, x.ndim)
    broadcast(*((*shape[:axis], 1, *shape[axis + 1 :]) for shape in (x.shape, indices.shape)))
    coordinates: list[Array] = list(np.indices(x.shape, sparse=True))
    coordinates[axis], outside = _made_safe(indices, x.shape[axis], from_end=True)
    return _picked_or_open(x, coordinates, outside)


@copying.moving(
    [
        Sample(MATRIX, (9, 7)),
        Sample(BOX, (2, 6, 4), axis=1),
        Sample(BOX, Input(BOX, "int32"), axis=-1),
        Sample(MATRIX, (0, 7)).edge("no indices"),
        Sample(RANK_9, RANK_9, axis=4).edge("rank 9"),
        Sample((2,), MANY_ONES).edge("one crowded position"),
        Sample((3,), Input((2,), fill=3)).invalid("an index past the end"),
        Sample(MATRIX, (5, 8)).invalid("an index larger than x"),
    ],
    domain={"index": within("x")},
    aliases=["gather_elements"],
    examples=[Example(TWO_BY_THREE, [[1, 0], [1, 1]], gives=[[4.0, 2.0], [4.0, 5.0]])],
    tiling=beside_axis,
)
def gather(x: Value, index: Index, *, axis: int = 0) -> Value:
    """For each place in index, the element of x there but with that index along axis.

    Nothing broadcasts, but index may be smaller than x.
    """
    return copying.flat(x)[elements_named(x.shape, index, axis)]


@copying.moving(
    [
        Sample(BOX, (6,)),
        Sample(BOX, Input((6,), "int32"), axis=-1),
        Sample(BOX, (), axis=1).edge("a scalar index"),
        Sample(BOX, (0,), axis=1).edge("no indices"),
        Sample(RANK_9, (2,), axis=4).edge("rank 9"),
        Sample((3,), Input((2,), fill=3)).invalid("an index past the end"),
    ],
    domain={"index": within("x")},
    examples=[Example(TWO_BY_THREE, [2, 2, 0], axis=1, gives=[[3.0, 3.0, 1.0], [6.0, 6.0, 4.0]])],
    tiling=beside_axis,
)
def index_select(x: Value, index: Index, *, axis: int = 0) -> Value:
    """The slices along an axis that a vector of indices names."""
    return copying.flat(x)[slices_named(x.shape, index, axis)]


def _require_same_batch(x: Value, indices: Array, batch_dims: int) -> None:
    same = x.shape[:batch_dims] == indices.shape[:batch_dims]
    require(same, "x and indices differ on the batch axes")


@_lenient(
    [
        Sample(BOX, (2, 3), axis=1),
        Sample(BOX, Input((6,), "int32")),
        Sample(BOX, (3, 6), axis=1, batch_dims=1),
        Sample(BOX, (3, 2, 2), axis=-1, batch_dims=1),
        Sample(BOX, (3, 4, 2), axis=2, batch_dims=-1),
        Sample(BOX, (), axis=1).edge("a scalar index"),
        Sample(BOX, (0,), axis=1).edge("no indices"),
        Sample((3,), Input((3,), values=(1, 3, -1))).edge("indices outside the axis"),
        Sample(BOX, (2, 6), axis=1, batch_dims=1).invalid("batch axes that differ"),
    ],
    examples=[Example(TWO_BY_THREE, [[2], [0]], axis=1, batch_dims=1, gives=[[3.0], [4.0]])],
)
def gather_v2(x: Value, indices: Index, *, axis: int = 0, batch_dims: int = 0) -> Output:
    """The slices at these indices along an axis, apart for each place on the first batch_dims axes.

    The other axes of indices take that axis's place.
    """
    axis = axis_of(axis, x.ndim)
    batch_dims += indices.ndim if batch_dims < 0 else 0
    most = min(axis, indices.ndim)
    require(0 <= batch_dims <= most, f"batch_dims must name at most {most} axes")
    _require_same_batch(x, indices, batch_dims)
    spread = np.expand_dims(indices, tuple(range(batch_dims, axis)))
    safe, outside = _made_safe(spread, x.shape[axis], from_end=False)
    before = np.indices(x.shape[:axis] + (1,) * (spread.ndim - axis), sparse=True)[:axis]
    return _picked_or_open(x, [*before, safe], outside)


@_lenient(
    [
        Sample(BOX, (6, 2)),
        Sample(BOX, Input((2, 4, 3), "int32")),
        Sample(BOX, (3, 6, 1), batch_dims=1),
        Sample(BOX, (3,)).edge("one element"),
        Sample(BOX, (0, 2)).edge("no indices"),
        Sample(RANK_9, (2, 9)).edge("rank 9"),
        Sample((3,), Input((2, 1), values=(1, 3))).edge("an index past the end"),
        Sample(MATRIX, Input((2, 3), fill=0)).invalid("more coordinates than axes"),
    ],
    domain={
        "indices": lambda draw: coordinates_in(draw, draw.shapes["x"][draw.attrs["batch_dims"] :])
    },
    examples=[
        Example(TWO_BY_THREE, [[1, 2], [0, 0], [0, 3]], gives=[6.0, 1.0, None]),
        Example(TWO_BY_THREE, [[2], [0]], batch_dims=1, gives=[3.0, 4.0]),
    ],
)
def gather_nd(x: Value, indices: Index, *, batch_dims: int = 0) -> Output:
    """The slices of x whose coordinates, after batch_dims shared axes, are the rows of indices."""
    require(0 <= batch_dims < indices.ndim, "batch_dims must be below the rank of indices")
    require(
        batch_dims + indices.shape[-1] <= x.ndim, "indices has more coordinates than x has axes"
    )
    _require_same_batch(x, indices, batch_dims)
    outside = np.zeros(indices.shape[:-1], bool)
    # A new axis gives the result its shape even when the rows are empty.
    coordinates = [outside.astype(int), *np.indices(outside.shape, sparse=True)[:batch_dims]]
    for column, size in zip(np.moveaxis(indices, -1, 0), x.shape[batch_dims:], strict=False):
        safe, beyond = _made_safe(column, size, from_end=False)
        coordinates.append(safe)
        outside |= beyond
    return _picked_or_open(x[None], coordinates, outside)


@copying.moving(
    [
        Sample(BOX, [(6,), (6,)]),
        Sample(BOX, [(2, 1), (4,), Input((), range=(-5, -1))]),
        Sample(BOX, [Input((2, 3), "int32")]),
        Sample(BOX, [(0,)]).edge("no indices"),
        Sample(BOX, [Input((2,), fill=3)]).invalid("an index past the end"),
        Sample(BOX, [(2,), (3,)]).invalid("indices that do not broadcast"),
    ],
    domain={"indices": within_every_axis},
    examples=[Example(TWO_BY_THREE, ([[0], [1]], [-1, 0]), gives=[[3.0, 1.0], [6.0, 4.0]])],
)
def index_(x: Value, indices: list[Index]) -> Value:
    """x[indices[0], indices[1], ...]. The indices broadcast, and count from the end if negative."""
    return copying.flat(x)[subscripted(x.shape, indices, from_end=True)]


@copying.moving(
    [
        Sample(BOX, Input(BOX, values=tuple(n % 7 < 4 for n in range(60)))),
        Sample(BOX, Input((4, 1), values=(True, False, True, True))),
        Sample((3,), Input((2, 1), fill=True)),
        Sample(BOX, Input(BOX, fill=False)).edge("nothing chosen"),
        Sample((), Input((), fill=True)).edge("scalar"),
        Sample(BOX, MATRIX).invalid("shapes that do not broadcast"),
    ],
    aliases=["masked_select_v3"],
    examples=[Example([[1.0, nan], [3.0, -0.0]], [False, True], gives=[nan, -0.0])],
)
def masked_select(x: Value, mask: Mask) -> Value:
    """The vector of the elements where the mask holds, in row-major order. The two broadcast."""
    shape = copying.result_shape(broadcast(x.shape, mask.shape))
    return copying.flat(x)[
        np.broadcast_to(copying.places(x.shape), shape)[np.broadcast_to(mask, shape)]
    ]


def _lenient_backward(op: Operator) -> Operator:
    def any_outside(*inputs: Any, **attrs: Any) -> Any:
        return np.any(op.formula(*inputs, **attrs).open)

    return copying.backward_of_linear(
        op, kinks=any_outside, open_points="The gradient, once an index is outside its axis."
    )


GRADIENTS = [
    *map(_lenient_backward, (take, take_along_axis, gather_v2, gather_nd)),
    *map(copying.backward_of_linear, (gather, index_select, masked_select)),
]
