"""Moving blocks of elements between the spatial axes and the channels or the batch."""

import math
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from xref.ops.common.copying import backward_of_linear, filled_in, moving, result_shape
from xref.ops.common.samples import BOX
from xref.ops.common.tilings import by_batch
from xref.spec import Array, Example, Output, Sample, Value, require

FAMILY = "blocks"
Order: TypeAlias = Literal["DCR", "CRD"]
DataFormat: TypeAlias = Literal["NHWC", "NCHW"]

_IMAGES = (2, 8, 4, 8)
_PIXEL = [[[float(n)]] for n in range(8)]
_BY_DEPTH = [[[0.0, 2.0], [4.0, 6.0]], [[1.0, 3.0], [5.0, 7.0]]]
_BY_CHANNEL = [[[0.0, 1.0], [2.0, 3.0]], [[4.0, 5.0], [6.0, 7.0]]]
_of_images = partial(moving, tiling=by_batch)


def _spread(x: Value, block: int, order: Order) -> Value:
    """[..., C * block^2, H, W] as [..., C, H * block, W * block]."""
    require(x.ndim >= 3, "x must have at least three axes")
    require(block >= 1, "the block size must be positive")
    *batch, depth, height, width = x.shape
    require(depth % block**2 == 0, f"{depth} channels are not a multiple of {block**2}")
    channels = depth // block**2
    shape = result_shape([*batch, channels, height * block, width * block])
    c, h, w = np.indices(shape[-3:], sparse=True)
    inside = h % block * block + w % block
    source = inside * channels + c if order == "DCR" else c * block**2 + inside
    return x[..., source, h // block, w // block]


def _gathered(x: Value, block: int, order: Order) -> Value:
    """[..., C, H * block, W * block] as [..., C * block^2, H, W]."""
    require(x.ndim >= 3, "x must have at least three axes")
    require(block >= 1, "the block size must be positive")
    *batch, channels, height, width = x.shape
    require(height % block == width % block == 0, f"height and width must be multiples of {block}")
    shape = result_shape([*batch, channels * block**2, height // block, width // block])
    d, h, w = np.indices(shape[-3:], sparse=True)
    inside, c = divmod(d, max(channels, 1)) if order == "DCR" else divmod(d, block**2)[::-1]
    return x[..., c, h * block + inside // block, w * block + inside % block]


def _channel_axis(x: Value, data_format: DataFormat) -> int:
    require(x.ndim == 4, "x must have four axes")
    return data_format.index("C")


_DEPTH_SAMPLES = [
    Sample(_IMAGES, block_size=2),
    Sample(_IMAGES, block_size=2, data_format="NCHW"),
    Sample(_IMAGES, block_size=2, mode="CRD"),
    Sample(_IMAGES, block_size=2, mode="CRD", data_format="NCHW"),
    Sample((1, 3, 6, 18), block_size=3),
    Sample((0, 2, 2, 4), block_size=2).edge("empty batch"),
    Sample(_IMAGES, block_size=3).invalid("a block that does not divide"),
]


@_of_images(
    _DEPTH_SAMPLES,
    examples=[
        Example([_PIXEL], block_size=2, data_format="NCHW", gives=[_BY_DEPTH]),
        Example([_PIXEL], block_size=2, data_format="NCHW", mode="CRD", gives=[_BY_CHANNEL]),
    ],
)
def depth_to_space(
    x: Value, *, block_size: int, mode: Order = "DCR", data_format: DataFormat = "NHWC"
) -> Value:
    """Each pixel's channels spread over a square of pixels.

    The input channel counts (row, column, output channel) in mode DCR, and (output channel, row,
    column) in mode CRD.
    """
    axis = _channel_axis(x, data_format)
    return _spread(x.moveaxis(axis, 1), block_size, mode).moveaxis(1, axis)


@_of_images(
    _DEPTH_SAMPLES,
    examples=[Example([_BY_DEPTH], block_size=2, data_format="NCHW", gives=[_PIXEL])],
)
def space_to_depth(
    x: Value, *, block_size: int, mode: Order = "DCR", data_format: DataFormat = "NHWC"
) -> Value:
    """Each square of pixels gathered into the channels of one: the inverse of depth_to_space."""
    axis = _channel_axis(x, data_format)
    return _gathered(x.moveaxis(axis, 1), block_size, mode).moveaxis(1, axis)


def _shuffles(name: str) -> list[Sample]:
    return [
        Sample(_IMAGES, **{name: 2}),
        Sample((18, 3, 6), **{name: 3}),
        Sample(_IMAGES, **{name: 1}).edge("a factor of 1"),
        Sample((0, 4, 2, 2), **{name: 2}).edge("empty batch"),
        Sample(_IMAGES, **{name: 3}).invalid("a factor that does not divide"),
    ]


@_of_images(
    _shuffles("upscale_factor"),
    examples=[Example(_PIXEL, upscale_factor=2, gives=_BY_CHANNEL)],
)
def pixel_shuffle(x: Value, *, upscale_factor: int) -> Value:
    """[..., C r^2, H, W] as [..., C, H r, W r]: each r^2 channels become a square of pixels."""
    return _spread(x, upscale_factor, "CRD")


@_of_images(
    _shuffles("downscale_factor"),
    examples=[Example(_BY_CHANNEL, downscale_factor=2, gives=_PIXEL)],
)
def pixel_unshuffle(x: Value, *, downscale_factor: int) -> Value:
    """[..., C, H r, W r] as [..., C r^2, H, W]: the inverse of pixel_shuffle."""
    return _gathered(x, downscale_factor, "CRD")


@_of_images(
    [
        Sample(_IMAGES, groups=2),
        Sample(BOX, groups=2),
        Sample((0, 4, 2, 2), groups=2).edge("empty batch"),
        Sample(_IMAGES, groups=3).invalid("groups that do not divide the channels"),
    ],
    examples=[Example([[[n] for n in range(6)]], groups=2, gives=[[[0], [3], [1], [4], [2], [5]]])],
)
def channel_shuffle(x: Value, *, groups: int) -> Value:
    """x of shape [N, C, ...] with its channels dealt out from each of the groups in turn."""
    require(x.ndim >= 3, "x must have at least three axes")
    channels = x.shape[1]
    require(groups > 0 and channels % groups == 0, f"groups must divide {channels} channels")
    return x[:, np.arange(channels).reshape(groups, -1).T.ravel()] if channels else x


def _check_blocks(x: Value, block_shape: list[int], name: str, margins: list[list[int]]) -> None:
    count = len(block_shape)
    require(x.ndim > count, f"x must have a batch axis and {count} spatial axes")
    require(min(block_shape, default=1) >= 1, "block_shape must be positive")
    fit = len(margins) == count and all(len(pair) == 2 and min(pair) >= 0 for pair in margins)
    require(fit, f"{name} needs a pair of sizes for each of {count} axes")
    result_shape(block_shape)


@moving(
    [
        Sample((2, 4, 5, 3), block_shape=[2, 3], paddings=[[0, 2], [1, 0]]),
        Sample(BOX, block_shape=[2], paddings=[[0, 0]]),
        Sample((0, 4, 5), block_shape=[2], paddings=[[1, 1]]).edge("empty batch"),
        Sample(BOX, block_shape=[3], paddings=[[0, 0]]).invalid("a block that does not divide"),
    ],
    aliases=["space_to_batch"],
    examples=[
        Example([[1.0, 2.0, 3.0]], block_shape=[2], paddings=[[1, 0]], gives=[[0, 2], [1, 3]])
    ],
)
def space_to_batch_nd(x: Value, *, block_shape: list[int], paddings: list[list[int]]) -> Output:
    """x padded with zeros on the axes after the batch, with a batch for each place in a block."""
    _check_blocks(x, block_shape, "paddings", paddings)
    widths = [[0, 0], *paddings] + [[0, 0]] * (x.ndim - len(paddings) - 1)
    shape = result_shape([size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)])
    divides = all(size % block == 0 for size, block in zip(shape[1:], block_shape, strict=False))
    require(divides, "block_shape must divide the padded sizes")

    def arrange(array: Array) -> Array:
        padded = np.pad(array, widths)
        return np.concatenate([padded[place] for place in _places_in(block_shape)])

    return filled_in(arrange, x)


def _places_in(block_shape: list[int]) -> list[tuple[slice, ...]]:
    """For each place in a block, the subscript of that place in every block."""
    return [
        (slice(None), *(slice(n, None, step) for n, step in zip(place, block_shape, strict=True)))
        for place in np.ndindex(*block_shape)
    ]


@moving(
    [
        Sample((12, 3, 2, 3), block_shape=[2, 3], crops=[[0, 2], [1, 0]]),
        Sample(BOX, block_shape=[3], crops=[[0, 0]]),
        Sample(BOX, block_shape=[3], crops=[[6, 6]]).edge("everything cropped"),
        Sample(BOX, block_shape=[2], crops=[[0, 0]]).invalid("a block that does not divide"),
    ],
    aliases=["batch_to_space"],
    examples=[Example([[0, 2], [1, 3]], block_shape=[2], crops=[[1, 0]], gives=[[1, 2, 3]])],
)
def batch_to_space_nd(x: Value, *, block_shape: list[int], crops: list[list[int]]) -> Value:
    """Batches interleaved into blocks and then cropped: the inverse of space_to_batch_nd."""
    _check_blocks(x, block_shape, "crops", crops)
    batch, rest = divmod(x.shape[0], math.prod(block_shape))
    require(rest == 0, "the size of a block must divide the batch")
    spans = []
    for size, block, (before, after) in zip(x.shape[1:], block_shape, crops, strict=False):
        require(before + after <= size * block, "more is cropped than there is")
        spans.append(np.arange(before, size * block - after))
    n, *spatial = np.ix_(np.arange(batch), *spans)
    place = np.zeros((), int)
    for index, block in zip(spatial, block_shape, strict=True):
        place = place * block + index % block
    outer = [index // block for index, block in zip(spatial, block_shape, strict=True)]
    return x[(place * batch + n, *outer)]


pixel_shuffle_backward = backward_of_linear(pixel_shuffle)
