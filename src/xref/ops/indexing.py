"""Gathering and scattering by index."""

import numpy as np

from xref.spec import (
    NUMBERS,
    Array,
    Draw,
    Example,
    Index,
    Input,
    Sample,
    Value,
    axis_of,
    m,
    operator,
    require,
)
from xref.spec.accuracy import ACCUMULATED


def _along_axis(draw: Draw) -> Array:
    return draw.below(draw.shapes["x"][draw.attrs["axis"]])


def _scatter_positions(x: Value, index: Array, src: Value, axis: int) -> tuple[Array, Value]:
    """Where in the flattened x each element of src goes, and the part of src that goes anywhere."""
    require(x.ndim == index.ndim == src.ndim, "x, index and src must have the same rank")
    axis = axis_of(axis, x.ndim)
    for n, size in enumerate(index.shape):
        fits = size <= src.shape[n] and (n == axis or size <= x.shape[n])
        require(fits, f"index is larger than x or src on axis {n}")
    size = x.shape[axis]
    require(((index >= 0) & (index < size)).all(), f"an index is outside 0 to {size - 1}")
    coordinates: list[Array] = list(np.indices(index.shape, sparse=True))
    coordinates[axis] = index
    positions = np.ravel_multi_index(coordinates, x.shape) if index.size else index
    return np.asarray(positions), src[tuple(slice(size) for size in index.shape)]


@operator(
    ACCUMULATED,
    [
        Sample((5, 7), (9, 7), (9, 7)),
        Sample((3, 4, 5), (2, 6, 5), (3, 6, 5), axis=1),
        Sample((3,), (0,), (0,)).edge("nothing to add"),
        Sample((2,), Input((4099,), fill=1), Input((4099,), fill=1)).edge("one crowded position"),
        Sample((3,), Input((2,), fill=3), (2,)).invalid("an index past the end"),
    ],
    dtypes=NUMBERS,
    domain={"index": _along_axis},
    examples=[Example([1.0, 1.0], [1, 1, 0], [2.0, 4.0, 8.0], gives=[9.0, 7.0])],
)
def scatter_add(x: Value, index: Index, src: Value, *, axis: int = 0) -> Value:
    """x with each element of src added at its own place, which along axis is given by index."""
    positions, terms = _scatter_positions(x, index, src, axis)
    everything = m.concat([x.reshape(x.size), terms.reshape(terms.size)])
    destinations = np.concatenate([np.arange(x.size), positions.ravel()])
    return m.accumulate(everything, destinations, x.size).reshape(*x.shape)
