"""Resampling composed of gathers and weighted sums."""

import math
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.nn.pooling import adaptive_average
from xref_adapters.common.nn.windows import in_layout

_RANK_OF_MODE = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2}


class Resizing:
    """An interpolation's output sizes, and the inputs that there are to an output on each axis."""

    def __init__(
        self,
        sizes: Any,
        *,
        size: Any,
        scale_factor: Any,
        mode: str,
        align_corners: bool | None,
        recompute_scale_factor: bool,
    ) -> None:
        self.sizes, self.mode, self.align_corners = list(sizes), mode, bool(align_corners)
        rank = len(self.sizes)
        need(_RANK_OF_MODE.get(mode, rank) == rank and (mode in _RANK_OF_MODE or not align_corners))
        need((size is None) != (scale_factor is None))
        given = per_axis(scale_factor if size is None else size, rank)
        need(len(given) == rank and all(0 < value < math.inf for value in (*given, *sizes)))
        scaled = [int(length * factor) for length, factor in zip(sizes, given, strict=True)]
        self.counts = scaled if size is None else given
        need(min(self.counts) > 0)
        ratios = [length / count for length, count in zip(sizes, self.counts, strict=True)]
        by_factor = size is None and not (recompute_scale_factor or align_corners)
        self.steps = [1 / factor for factor in given] if by_factor else ratios
        self.follows_sizes = self.steps == ratios


def of_any_rank(xp: Any, compute: Compute, *, last: bool = False) -> Compute:
    def route(x: Any, **attrs: Any) -> Any:
        need(3 <= len(x.shape) <= 5)
        return in_layout(xp, len(x.shape) - 2, compute, last=last)(x, **attrs)

    return route


def _own_dtype(xp: Any, constants: Any, x: Any) -> Any:
    need("float" in x.dtype.name)
    return xp.asarray(constants, dtype=x.dtype)


def _taps_and_weights(coordinates: Any, cubic: bool) -> tuple[Any, Any]:
    taps = np.floor(coordinates)[:, None] + (np.arange(-1, 3) if cubic else np.arange(2))
    d = np.abs(coordinates[:, None] - taps)
    keys = np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    return taps.astype(np.int64), keys if cubic else 1 - d


def _interpolate(xp: Any, x: Any, **attrs: Any) -> Any:
    way = Resizing(x.shape[2:], **attrs)
    if way.mode == "area":
        return adaptive_average(xp, x, output_size=way.counts)
    for size, count, step in zip(way.sizes, way.counts, way.steps, strict=True):
        x, places = xp.moveaxis(x, 2, -1), np.arange(count) + 0.5 * (way.mode != "nearest")
        if way.mode.startswith("nearest"):
            x = xp.take(x, np.minimum(places * step, size - 1).astype(np.int64), axis=-1)
            continue
        coordinates = np.linspace(0, size - 1, count) if way.align_corners else places * step - 0.5
        x = _blended(xp, x, coordinates, way.mode == "bicubic")
    return x


def _blended(xp: Any, x: Any, coordinates: Any, cubic: bool) -> Any:
    taps, weights = _taps_and_weights(coordinates, cubic)
    near = xp.take(x, np.clip(taps, 0, x.shape[-1] - 1), axis=-1)
    return xp.sum(near * _own_dtype(xp, weights, x), axis=-1)


def linear_resizing(sizes: Any, **attrs: Any) -> Resizing:
    mode = ("linear", "bilinear", "trilinear")[len(sizes) - 1]
    return Resizing(sizes, **attrs, mode=mode, align_corners=None, recompute_scale_factor=False)


def _interpolate_asymmetric(xp: Any, x: Any, **attrs: Any) -> Any:
    way = linear_resizing(x.shape[2:], **attrs)
    for count, step in zip(way.counts, way.steps, strict=True):
        x = _blended(xp, xp.moveaxis(x, 2, -1), np.arange(count) * step, cubic=False)
    return x


def _pixels(xp: Any, share: Any, size: int, padding_mode: str, align_corners: bool) -> Any:
    place = (share + 1) / 2 * (size - 1) if align_corners else ((share + 1) * size - 1) / 2
    if padding_mode == "reflection":
        edge, span = (0.0, max(size - 1, 1)) if align_corners else (-0.5, size)
        place = xp.abs(place - edge - 2 * span * xp.round((place - edge) / (2 * span))) + edge
    return place if padding_mode == "zeros" else xp.minimum(xp.maximum(place, 0), size - 1)


def _grid_sample(xp: Any, x: Any, grid: Any, *, mode: str, **edges: Any) -> Any:
    batch, channels, *sizes = x.shape if len(x.shape) > 1 else (0, 0)
    need(len(sizes) in (2, 3) and all(sizes) and len(grid.shape) == len(x.shape))
    need((grid.shape[0], grid.shape[-1]) == (batch, len(sizes)) and "float" in x.dtype.name)
    # Whole coordinates past 256 do not fit 16 bits.
    points = xp.astype(grid, xp.float64 if grid.dtype.name == "float64" else xp.float32)
    choices = []
    for axis, size in enumerate(sizes):
        place = _pixels(xp, points[..., -1 - axis], size, **edges)
        below = xp.floor(place)
        sides = [(below, below + 1 - place), (below + 1, place - below)]
        choices.append([(xp.round(place), xp.ones_like(place))] if mode == "nearest" else sides)
    pixels = xp.reshape(xp.moveaxis(x, 1, -1), (batch * math.prod(sizes), channels))
    terms = []
    for corner in product(*choices):
        row: Any = np.arange(batch).reshape(-1, *[1] * len(sizes))
        inside: Any = np.True_
        weight: Any = 1
        for (whole, share), size in zip(corner, sizes, strict=True):
            inside, weight = (whole >= 0) & (whole < size) & inside, share * weight
            row = xp.astype(xp.where(inside, whole, xp.zeros_like(whole)), xp.int64) + row * size
        taken = xp.take(pixels, xp.reshape(row, (-1,)), axis=0)
        term = xp.reshape(xp.astype(taken, points.dtype), (*row.shape, channels))
        term = term * weight[..., None]
        terms.append(xp.where(inside[..., None], term, xp.zeros_like(term)))
    return xp.astype(xp.moveaxis(sum(terms[1:], terms[0]), -1, 1), x.dtype)


def _affine_grid(xp: Any, theta: Any, *, size: list[int], align_corners: bool) -> Any:
    rank = len(size) - 2
    need(rank in (2, 3) and min(size) > 0 and tuple(theta.shape) == (size[0], rank, rank + 1))
    lines = [(2 * np.arange(n) - (n - 1)) / max(n - align_corners, 1) for n in size[2:]]
    columns = [*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size[2:])]
    points = _own_dtype(xp, np.stack(columns, -1).reshape(1, -1, rank + 1), theta)
    grid = xp.astype(xp.matmul(points, xp.transpose(theta, (0, 2, 1))), theta.dtype)
    return xp.reshape(grid, (size[0], *size[2:], rank))


def interpolations(xp: Any) -> dict[str, Route]:
    return {
        "interpolate": composite(of_any_rank(xp, partial(_interpolate, xp)), "gathers neighbours"),
        "interpolate_asymmetric": composite(of_any_rank(xp, partial(_interpolate_asymmetric, xp))),
        "grid_sample": composite(partial(_grid_sample, xp)),
        "affine_grid": composite(partial(_affine_grid, xp)),
    }
