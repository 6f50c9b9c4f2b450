"""Resizing and resampling of images."""

import math
from fractions import Fraction
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np

from xref.numerics.allowances import may_differ
from xref.ops.common.copying import picked, result_shape
from xref.ops.common.derivatives import gradient_conventions
from xref.ops.common.registers import in_registers, out_of_registers
from xref.ops.common.tilings import of_images
from xref.ops.common.windows import DataFormat, Windows, channels_first
from xref.records.kinds import Kind
from xref.spec import Array, Example, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import PROPAGATED
from xref.spec.answer import Latitude
from xref.spec.checks import per_axis, require
from xref.spec.operator import Convention
from xref.spec.signature import Sizes
from xref.spec.tiling import Tiling

FAMILY = "interpolation"
Mode: TypeAlias = Literal[
    "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "area"
]
_RANK_OF_MODE = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2}
# Linear interpolation needs two of these. A coordinate that rounds across a pixel reaches the rest.
_NEIGHBOURS = np.arange(-1, 3)
_CUBIC_SLOPE = -0.75


def _nearest(x: Value, count: int, factor: float | None, centred: bool) -> Value:
    size, doubled = x.shape[-1], 2 * np.arange(count) + centred
    step = Fraction(size, count) if factor is None else 1 / Fraction(repr(factor))
    exact = (doubled.astype(object) * step.numerator // (2 * step.denominator)).astype(np.int64)
    rounded = exact
    for register in (np.float32, np.float64):
        places: Array = (doubled / 2).astype(register)
        wide = np.float64(register(float(step)))
        ways = [places * register(wide), places.astype(np.float64) * wide]
        ways += [places * register(size) / register(count)] if factor is None else []
        for way in ways:
            rounded = np.where(np.floor(way) != exact, np.floor(way).astype(np.int64), rounded)
    exact, rounded = np.minimum(exact, size - 1), np.minimum(rounded, size - 1)
    return m.or_else(x[..., exact], x[..., rounded], exact != rounded)


def _coordinates(size: int, count: int, factor: float | None, align_corners: bool) -> Value:
    """Where each output lies among the inputs. One division keeps whole coordinates exact."""
    places = m.lift(np.arange(count))
    if align_corners:
        return places * (size - 1) / max(count - 1, 1)
    if factor is None:
        return ((places + 0.5) * size - 0.5 * count) / count
    return (places + 0.5 - m.lift(factor) * 0.5) / factor


def _tent(offsets: Value) -> Value:
    return m.maximum(1 - abs(offsets), 0)


def _cubic(offsets: Value) -> Value:
    a, d = _CUBIC_SLOPE, abs(offsets)
    return m.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a)


def _weighted(taps: Value, weights: Value) -> Value:
    """Each product, where an infinity that has no weight stays out."""
    return m.where((weights == 0) & ~m.isfinite(taps), 0, taps) * weights


def _blended(x: Value, coordinates: Value, cubic: bool) -> Value:
    with in_registers():
        coordinates = coordinates[:, None]
        below = np.floor(coordinates.nearest()).astype(np.int64)
        fraction = coordinates - below
        weights = _cubic(fraction - _NEIGHBOURS) if cubic else None
    weights = (
        _tent(out_of_registers(fraction) - _NEIGHBOURS)
        if weights is None
        else out_of_registers(weights)
    )
    return _weighted(x[..., np.clip(below + _NEIGHBOURS, 0, x.shape[-1] - 1)], weights).sum(-1)


def _sizes_and_factors(
    sizes: tuple[int, ...], size: Sizes | None, scale_factor: float | list[float] | None
) -> tuple[tuple[int, ...], list[float | None]]:
    require((size is None) != (scale_factor is None), "give one of size and scale_factor")
    rank = len(sizes)
    if size is not None:
        return per_axis("size", size, rank, least=1), [None] * rank
    factors = scale_factor if isinstance(scale_factor, list) else [scale_factor or 0.0] * rank
    require(len(factors) == rank, f"scale_factor needs {rank} values, not {len(factors)}")
    lengths = [length * factor for length, factor in zip(sizes, factors, strict=True)]
    require(all(1 <= n < 2**63 for n in lengths), "scale_factor must give sizes from 1 to 2^63")
    return tuple(map(math.floor, lengths)), [*factors]


def _with_recomputed_scale(x: Value, **attrs: Any) -> Any:
    return interpolate.formula(x, **{**attrs, "recompute_scale_factor": True})


def _with_shortcuts(x: Value, **attrs: Any) -> Any:
    sizes = channels_first(x, x.ndim - 2, attrs["data_format"])[0].shape[2:]
    counts, factors = _sizes_and_factors(sizes, attrs["size"], attrs["scale_factor"])
    whole = (1, 2) if attrs["mode"] == "nearest" else (1,)
    taken = [
        count / size if count / size in whole else factor
        for size, count, factor in zip(sizes, counts, factors, strict=True)
        if factor
    ]
    return interpolate.formula(x, **{**attrs, "scale_factor": taken or None})


_IMAGES = (1, 2, 4, 5)


@operator(
    PROPAGATED,
    [
        Sample(_IMAGES, size=[6, 7], mode="bilinear"),
        Sample(_IMAGES, size=[6, 7], mode="bilinear", align_corners=True),
        Sample(_IMAGES, size=[6, 7]),
        Sample(_IMAGES, size=[6, 7], mode="nearest-exact"),
        Sample(_IMAGES, size=[6, 7], mode="bicubic"),
        Sample(_IMAGES, size=3, mode="bicubic", align_corners=True),
        Sample(_IMAGES, size=3, mode="area"),
        Sample(_IMAGES, scale_factor=[1.5, 1.5], mode="bilinear"),
        Sample(_IMAGES, scale_factor=1.5, mode="bilinear", recompute_scale_factor=True),
        Sample((1, 4, 5, 2), size=3, mode="bilinear", data_format="channels_last"),
        Sample((2, 3, 11), scale_factor=0.6, mode="linear"),
        Sample((1, 1, 2, 3, 4), size=[3, 4, 3], mode="trilinear"),
        Sample((1, 1, 26), size=22).edge("a coordinate that float32 rounds across a pixel"),
        Sample((1, 1, 1031), size=701, mode="linear").edge("large coordinates"),
        Sample((0, 2, 4, 5), size=3).edge("empty batch"),
        Sample(_IMAGES, size=3, mode="linear").invalid("a mode of another rank"),
        Sample(_IMAGES, size=3, align_corners=True).invalid("align_corners with nearest"),
    ],
    nonfinite=Latitude.CUSTOMARY,
    conventions=[
        Convention(
            Kind.RECOMPUTED_SCALE,
            "the scale is the ratio of the sizes, and not the scale_factor given",
            _with_recomputed_scale,
        ),
        Convention(
            Kind.RECOMPUTED_SCALE,
            "scale_factor is ignored on an axis that keeps its size, or for nearest doubles it",
            _with_shortcuts,
        ),
    ],
    open_points="How far an infinity or a NaN reaches, as a weight of zero is multiplied or "
    "skipped. Which pixel is nearest where rounding the coordinate decides it.",
    examples=[
        Example([[[0.0, 8.0]]], size=4, mode="linear", gives=[[[0, 2, 6, 8]]]),
        Example([[[0.0, 9.0]]], size=4, mode="linear", align_corners=True, gives=[[[0, 3, 6, 9]]]),
        Example([[[1.0, 2.0, 3.0]]], size=2, gives=[[[1, 2]]]),
        Example([[[1.0, 2.0, 3.0]]], size=2, mode="nearest-exact", gives=[[[1, 3]]]),
        Example([[[[32.0, 0.0, 0.0, 0.0]]]], size=1, mode="bicubic", gives=[[[[-3]]]]),
    ],
    tiling=of_images,
)
def interpolate(
    x: Value,
    *,
    size: Sizes | None = None,
    scale_factor: float | list[float] | None = None,
    mode: Mode = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool = False,
    data_format: DataFormat = "channels_first",
) -> Value:
    """x resized to size, or to floor(its size x scale_factor). With s inputs to an output, output i
    is input floor(i s) for nearest and floor((i + 1/2) s) for nearest-exact. The linear modes and
    bicubic (Keys' kernel with a = -0.75) sample the edge-extended input at (i + 1/2) s - 1/2, or
    with align_corners so that the outer pixels coincide. area is adaptive average pooling."""
    rank = x.ndim - 2
    require(1 <= rank <= 3, f"x must have rank 3, 4 or 5, not {x.ndim}")
    require(_RANK_OF_MODE.get(mode, rank) == rank, f"{mode} is not for {rank} spatial axes")
    require(not align_corners or mode in _RANK_OF_MODE, f"{mode} has no align_corners")
    x, restored = channels_first(x, rank, data_format)
    counts, factors = _sizes_and_factors(x.shape[2:], size, scale_factor)
    result_shape([*x.shape[:2], *counts])
    if mode == "area":
        return restored(Windows.adaptive(x.shape[2:], counts).means(x))
    for count, given in zip(counts, factors, strict=True):
        rows, factor = x.moveaxis(2, -1), None if recompute_scale_factor else given
        result_shape([*rows.shape[:-1], count])  # one axis may grow before another shrinks
        if mode in _RANK_OF_MODE:
            with in_registers():
                coordinates = _coordinates(rows.shape[-1], count, factor, bool(align_corners))
            x = _blended(rows, coordinates, cubic=mode == "bicubic")
        else:
            x = _nearest(rows, count, factor, centred=mode == "nearest-exact")
    return restored(x)


interpolate_backward = backward(interpolate, conventions=gradient_conventions(interpolate))


def _by_the_ratio_of_sizes(x: Value, **attrs: Any) -> Any:
    sizes = channels_first(x, x.ndim - 2, attrs["data_format"])[0].shape[2:]
    counts, _ = _sizes_and_factors(sizes, attrs["size"], attrs["scale_factor"])
    return interpolate_asymmetric.formula(x, size=list(counts), data_format=attrs["data_format"])


@operator(
    PROPAGATED,
    [
        Sample(_IMAGES, size=[6, 7]),
        Sample(_IMAGES, scale_factor=[1.5, 1.5]),
        Sample((1, 4, 5, 2), size=3, data_format="channels_last"),
        Sample((2, 3, 11), scale_factor=0.6),
        Sample((1, 1, 2, 3, 4), size=[3, 4, 3]),
        Sample((1, 1, 1031), size=701).edge("large coordinates"),
        Sample((0, 2, 4, 5), size=3).edge("empty batch"),
        Sample(_IMAGES).invalid("neither a size nor a scale_factor"),
    ],
    nonfinite=Latitude.CUSTOMARY,
    conventions=[
        Convention(
            Kind.RECOMPUTED_SCALE,
            "the scale is the ratio of the sizes, and not the scale_factor given",
            _by_the_ratio_of_sizes,
        )
    ],
    open_points="How far an infinity or a NaN reaches, as a weight of zero is multiplied or "
    "skipped.",
    examples=[
        Example([[[0.0, 8.0]]], size=4, gives=[[[0, 4, 8, 8]]]),
        Example([[[0.0, 8.0, 4.0]]], scale_factor=0.8, gives=[[[0, 7]]]),
    ],
    tiling=of_images,
)
def interpolate_asymmetric(
    x: Value,
    *,
    size: Sizes | None = None,
    scale_factor: float | list[float] | None = None,
    data_format: DataFormat = "channels_first",
) -> Value:
    """interpolate's linear modes, but with output i sampled at i s. ONNX calls these coordinates
    asymmetric; they are Paddle's align_mode=1, and TensorFlow 1's default."""
    require(3 <= x.ndim <= 5, f"x must have rank 3, 4 or 5, not {x.ndim}")
    x, restored = channels_first(x, x.ndim - 2, data_format)
    counts, factors = _sizes_and_factors(x.shape[2:], size, scale_factor)
    result_shape([*x.shape[:2], *counts])
    for count, factor in zip(counts, factors, strict=True):
        rows = x.moveaxis(2, -1)
        result_shape([*rows.shape[:-1], count])
        with in_registers():
            places = m.lift(np.arange(count))
            coordinates = places * rows.shape[-1] / count if factor is None else places / factor
        x = _blended(rows, coordinates, cubic=False)
    return restored(x)


def _by_images(x: Array, grid: Array, **attrs: Any) -> Tiling:
    rest = [None] * (x.ndim - 2)
    images, taps = ["batch", "channel", *rest], len(_NEIGHBOURS) ** len(rest)
    elements = grid.size // grid.shape[-1] * x.shape[1] * taps
    return Tiling([images, ["batch", None, *rest]], [images], elements)


def _pixels(share: Value, size: int, padding_mode: str, align_corners: bool) -> Value:
    """A grid's coordinates from -1 to 1 in pixels, folded into the image as the padding says."""
    place = (share + 1) / 2 * (size - 1) if align_corners else ((share + 1) * size - 1) / 2
    if padding_mode == "reflection":
        edge, span = (0.0, size - 1) if align_corners else (-0.5, size)
        turns = 2 * np.rint((place - edge).nearest() / (2 * max(span, 1)))
        place = abs(place - edge - m.exactly(turns) * span) + edge
    return place if padding_mode == "zeros" else m.clip(place, 0, size - 1)


def _sampled(x: Value, places: list[Array]) -> Value:
    """x at whole coordinates of shape (batch, ...), and 0 outside: (batch, channels, ...)."""
    pairs = list(zip(places, x.shape[2:], strict=True))
    inside = np.all(np.broadcast_arrays(*((p >= 0) & (p < size) for p, size in pairs)), axis=0)
    batch = np.arange(x.shape[0]).reshape(-1, *[1] * (inside.ndim - 1))
    taps = picked(
        x.moveaxis(1, -1), [batch, *(np.where(inside, p, 0).astype(np.int64) for p in places)]
    )
    return m.where(inside[:, None], taps.moveaxis(-1, 1), 0)


@operator(
    PROPAGATED,
    [
        Sample(_IMAGES, (1, 3, 4, 2)),
        Sample(_IMAGES, (1, 3, 4, 2), padding_mode="border", align_corners=True),
        Sample(_IMAGES, (1, 3, 4, 2), padding_mode="reflection"),
        Sample(_IMAGES, (1, 3, 4, 2), mode="nearest"),
        Sample(
            _IMAGES, (1, 3, 4, 2), mode="nearest", padding_mode="reflection", align_corners=True
        ),
        Sample((2, 1, 2, 3, 4), (2, 1, 1, 3, 3)),
        Sample((0, 2, 4, 5), (0, 3, 4, 2)).edge("empty batch"),
        Sample(_IMAGES, (1, 3, 4, 3)).invalid("three coordinates for two axes"),
    ],
    domain={"grid": (-1.5, 1.5)},
    nonfinite=Latitude.CUSTOMARY,
    aliases=["grid_sampler", "grid_sampler2d", "grid_sampler3d"],
    open_points="Any NaN or infinity. Which pixel is nearest within rounding of a midpoint.",
    examples=[
        Example([[[[4.0, 8.0]]]], [[[[0.0, 0.0], [1.0, 0.0]]]], gives=[[[[6, 4]]]]),
        Example([[[[4.0, 8.0]]]], [[[[1.75, 0.0]]]], padding_mode="reflection", gives=[[[[7]]]]),
    ],
    tiling=_by_images,
)
def grid_sample(
    x: Value,
    grid: Value,
    *,
    mode: Literal["bilinear", "nearest"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
) -> Output:
    """x, with 2 or 3 spatial axes, at the points of grid, whose last axis gives coordinates from
    the last spatial axis to the first. -1 and 1 are the image's edges, or with align_corners the
    centres of its outer pixels."""
    rank = x.ndim - 2
    require(rank in (2, 3) and all(x.shape[2:]), "x must have 2 or 3 spatial axes, none empty")
    fits = grid.ndim == x.ndim and (grid.shape[0], grid.shape[-1]) == (x.shape[0], rank)
    require(fits, f"grid must have rank {x.ndim}, x's batch first and {rank} coordinates last")
    places = [
        _pixels(grid[..., rank - 1 - axis], size, padding_mode, align_corners)
        for axis, size in enumerate(x.shape[2:])
    ]
    if mode == "nearest":
        whole = [m.rint(place) for place in places]
        ambiguous = np.any(list(map(may_differ, whole)), axis=0, keepdims=True)
        marks = ambiguous.swapaxes(0, 1) if ambiguous.ndim > 1 else False
        return Output(_sampled(x, [w.nearest() for w in whole]), customary=marks)
    offsets = np.array(list(product(_NEIGHBOURS, repeat=rank))).T
    taps, weights = [], m.lift(1)
    for place, steps in zip(places, offsets, strict=True):
        below = np.floor(np.nan_to_num(place.nearest()))[..., None]
        tents = _tent(place[..., None] - m.exactly(below) - _NEIGHBOURS)
        taps.append(below + steps)
        weights = weights * tents[..., steps - _NEIGHBOURS[0]]
    return Output(_weighted(_sampled(x, taps), weights[:, None]).sum(-1))


@operator(
    PROPAGATED,
    [
        Sample((2, 2, 3), size=[2, 1, 4, 5]),
        Sample((2, 2, 3), size=[2, 1, 4, 5], align_corners=True),
        Sample((2, 3, 4), size=[2, 1, 2, 3, 4]),
        Sample((2, 2, 3), size=[2, 1, 1, 5], align_corners=True).edge("an axis of one pixel"),
        Sample((2, 2, 3), size=[2, 1, 2, 3, 4]).invalid("a size of another rank"),
    ],
    nonfinite=Latitude.CUSTOMARY,
    open_points="Where an axis of one pixel lies with align_corners.",
    examples=[
        Example([[[2.0, 0.0, 3.0], [0.0, 1.0, 0.0]]], size=[1, 1, 1, 2], gives=[[[[2, 0], [4, 0]]]])
    ],
)
def affine_grid(theta: Value, *, size: list[int], align_corners: bool = False) -> Output:
    """The grid for grid_sample that maps each pixel of images of shape size through the affine
    matrices theta, of shape (batch, 2, 3) or (batch, 3, 4)."""
    rank = len(size) - 2
    require(rank in (2, 3) and min(size) > 0, "size must be 4 or 5 positive numbers")
    wanted = (size[0], rank, rank + 1)
    require(theta.shape == wanted, f"theta must have the shape {list(wanted)}")
    shape = result_shape([size[0], *size[2:], rank])[1:-1]
    columns = [m.lift(np.ones(shape))]
    for index, length in zip(np.indices(shape), shape, strict=True):
        # Kernels step from an end of the axis, so the middle has the ends' rounding errors too.
        span = max(length - align_corners, 1)
        columns.insert(0, m.lift(2 * index) / span - m.lift(length - 1) / span)
    points = m.stack(columns, -1).reshape(1, -1, rank + 1)
    grid = m.matmul(points, theta.swapaxes(1, 2)).reshape(size[0], *shape, rank)
    return Output(grid, customary=align_corners and 1 in shape)


affine_grid_backward = backward(affine_grid)
