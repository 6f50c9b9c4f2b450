"""Drawings of where an answer's errors lie, for `error_maps.html`."""

import math
from typing import NamedTuple

import numpy as np

from xref.base.arrays import Array
from xref.commands.check.blame import JudgedAnswer

_MOST_ROWS, _MOST_COLUMNS = 32, 128  # of a drawing, so that one cell can still be seen
_VECTOR = 64  # elements to a row of a 1-D output, so that a bad lane shows as a column


class Figure(NamedTuple):
    caption: str
    rows: int
    columns: int
    pixels: int  # its height
    length: int  # of the axis below it
    rectangles: list[dict[str, object]]


def figures_of(subject: JudgedAnswer) -> list[Figure]:
    """A map of its wrong elements, and then their share along each axis."""
    pattern = subject.pattern
    if not pattern or pattern.off is None or (off := pattern.off()).size <= 1:
        return []
    output = f"Output {pattern.output}" if len(subject.outputs) > 1 else "The output"
    return [_map(off, output), *(_bars(off, n) for n in range(off.ndim) if off.shape[n] > 1)]


def _map(off: Array, output: str) -> Figure:
    # Rows of a whole number of the last axes, chosen to come out nearest to a square.
    widths = [math.prod(off.shape[axis:]) for axis in range(1, off.ndim)]
    width = min(widths or [min(off.size, _VECTOR)], key=lambda w: abs(math.log(w * w / off.size)))
    grid = np.pad(off.reshape(-1), (0, -off.size % width)).reshape(-1, width)
    shares = _pooled(_pooled(grid, _MOST_ROWS).T, _MOST_COLUMNS).T
    cells = [
        {"x": x, "y": y, "width": 1, "height": 1, "opacity": f"{0.5 + 0.5 * shares[y, x]:.2f}"}
        for y, x in np.argwhere(shares)
    ]
    caption = f"{output}, {list(off.shape)}, in row-major order with {width} elements to a row. "
    caption += "Red is wrong."
    if shares.size < grid.size:
        caption += " A cell stands for several elements, and is paler if only some are."
    return Figure(caption, len(shares), shares.shape[1], max(8 * len(shares), 24), width, cells)


def _bars(off: Array, axis: int) -> Figure:
    shares = off.mean(axis=tuple(set(range(off.ndim)) - {axis})) if off.ndim > 1 else off
    pooled = _pooled(shares, _MOST_COLUMNS)
    heights = np.maximum(pooled / (pooled.max() or 1), 0.06)
    bars = [
        {"x": x + 0.05, "y": f"{1 - heights[x]:.3f}", "width": 0.9, "height": f"{heights[x]:.3f}"}
        for x in np.flatnonzero(pooled)
    ]
    caption = f"The share that is wrong along axis {axis}: up to {100 * pooled.max():.3g}%."
    return Figure(caption, 1, len(pooled), 36, len(shares), bars)


def _pooled(values: Array, most: int) -> Array:
    """The means of at most so many runs along the first axis."""
    starts = np.unique(np.arange(most) * len(values) // most)
    return np.array([run.mean(axis=0) for run in np.split(values, starts[1:])])
