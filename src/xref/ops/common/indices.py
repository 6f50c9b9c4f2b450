"""Checking and drawing indices, and the elements that they name."""

from collections.abc import Callable, Sequence

import numpy as np

from xref.ops.common.copying import along, picked, places
from xref.spec import Array, Draw, axis_of, require
from xref.spec.sample import Shape


def valid_indices(index: Array, size: int, *, from_end: bool = False) -> Array:
    """Indices that must lie on an axis of this size, or count from its end if allowed."""
    least = -size if from_end else 0
    require(size or not index.size, "an empty axis has nothing to index")
    inside = (index >= least) & (index < size)
    require(inside.all(), f"an index is outside {least} to {size - 1}")
    return index.astype(np.int64)


def elements_named(shape: Shape, index: Array, axis: int) -> Array:
    """The flat position of each place in index, once its coordinate on axis is the value there."""
    shape, spread = shape or (1,), np.atleast_1d(index)
    axis = axis_of(axis, len(shape))
    if not index.size:  # PyTorch checks nothing more
        return np.zeros(index.shape, np.int64)
    require(len(shape) == spread.ndim, "x and index must have the same rank")
    for n, size in enumerate(spread.shape):
        require(n == axis or size <= shape[n], f"index is larger than x on axis {n}")
    coordinates: list[Array] = list(np.indices(spread.shape, sparse=True))
    coordinates[axis] = valid_indices(spread, shape[axis])
    return places(shape)[tuple(coordinates)].reshape(index.shape)


def slices_named(shape: Shape, index: Array, axis: int, *, from_end: bool = False) -> Array:
    """The flat positions of the slices along axis that a vector of indices names."""
    require(index.ndim <= 1, "index must be a vector")
    axis = axis_of(axis, max(len(shape), 1))
    if not shape:
        require(index.size == 1, "a scalar takes one index")
        return valid_indices(index, 1, from_end=from_end).reshape(()) * 0
    rows = valid_indices(index.ravel(), shape[axis], from_end=from_end)
    return picked(places(shape), along(axis, rows))


def subscripted(shape: Shape, indices: Sequence[Array], *, from_end: bool = False) -> Array:
    """The flat positions of x[indices[0], indices[1], ...]."""
    require(len(indices) <= len(shape), f"{len(indices)} indices are too many for x")
    pairs = zip(indices, shape, strict=False)
    subscript = tuple(valid_indices(index, size, from_end=from_end) for index, size in pairs)
    return np.asarray(picked(places(shape), subscript))


def within(name: str, axis: int | None = None) -> Callable[[Draw], Array]:
    """The domain of indices into an axis of an input: this one, or that of the attribute."""

    def domain(draw: Draw) -> Array:
        shape = draw.shapes[name] or (1,)
        chosen = draw.attrs["axis"] if axis is None else axis
        return draw.below(int(np.prod(shape)) if chosen is None else shape[chosen])

    return domain


def within_every_axis(draw: Draw) -> Array:
    return draw.below(min(draw.shapes["x"]))


def coordinates_in(draw: Draw, shape: Sequence[int]) -> Array:
    """Rows of coordinates into the leading axes of a shape."""
    sizes = np.maximum(shape[: draw.shape[-1]], 1).astype(np.int64)
    return np.asarray(draw.below(2**31).astype(np.int64) % sizes)
