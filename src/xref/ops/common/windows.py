"""Sliding windows over the spatial axes of a batch of images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeAlias

import numpy as np

from xref.errors import XrefError
from xref.numerics.value import check_size
from xref.ops.common.copying import result_shape
from xref.spec import Array, Value, m, require

DataFormat: TypeAlias = Literal[
    "channels_first", "channels_last", "NCL", "NLC", "NCW", "NWC", "NCHW", "NHWC", "NCDHW", "NDHWC"
]


def has_channels_last(data_format: DataFormat, rank: int) -> bool:
    """Whether the channels follow the `rank` spatial axes."""
    named = not data_format.startswith("channels")
    require(not named or len(data_format) == rank + 2, f"{data_format} has not {rank} spatial axes")
    return data_format.endswith(("C", "last"))


@dataclass(frozen=True)
class Layout:
    """The way from a case's own order of axes to (batch, channels, *spatial), and back."""

    unbatched: bool
    last: bool

    @classmethod
    def of(cls, ndim: int, rank: int, data_format: DataFormat) -> "Layout":
        require(ndim - rank in (1, 2), f"x must have rank {rank + 1} or {rank + 2}, not {ndim}")
        return cls(ndim == rank + 1, has_channels_last(data_format, rank))

    def inward(self, array: Array) -> Array:
        batch = array[None] if self.unbatched else array
        return np.moveaxis(batch, -1, 1) if self.last else batch

    def outward(self, array: Array) -> Array:
        batch = np.moveaxis(array, 1, -1) if self.last else array
        return batch[0] if self.unbatched else batch


def channels_first(
    x: Value, rank: int, data_format: DataFormat
) -> tuple[Value, Callable[[Value], Value]]:
    """x as (batch, channels, *spatial), and the function that gives a result x's own layout."""
    layout = Layout.of(x.ndim, rank, data_format)
    if not (layout.unbatched or layout.last):
        require(all(x.shape[1:]), "only the batch may be empty")
        return x, lambda result: result
    batch, _ = channels_first(m.move(layout.inward, x), rank, "channels_first")
    return batch, lambda result: m.move(layout.outward, result)


def spaced_taps(count: int, length: int, step: int, gap: int, before: int) -> Array:
    """The coordinates of `count` windows a step apart, each of `length` taps a gap apart."""
    if max(step, gap, before, (count - 1) * step + (length - 1) * gap) >= 2**63:
        raise XrefError("a stride, dilation or padding this large does not fit 64-bit coordinates")
    return np.arange(count)[:, None] * step + np.arange(length) * gap - before


@dataclass(frozen=True)
class Windows:
    """For each spatial axis, the coordinate of every tap of every window. Padding lies outside."""

    sizes: Sequence[int]
    taps: Sequence[Array]

    @classmethod
    def sliding(
        cls,
        sizes: Sequence[int],
        kernel: Sequence[int],
        stride: Sequence[int],
        padding: Sequence[tuple[int, int]],
        dilation: Sequence[int],
        ceil_mode: bool = False,
    ) -> "Windows":
        counts = []
        for size, length, step, (before, after), gap in zip(
            sizes, kernel, stride, padding, dilation, strict=True
        ):
            room = size + before + after - (length - 1) * gap - 1
            count = (room + (step - 1) * ceil_mode) // step + 1
            # A window that ceil_mode adds must start before the padding at the end.
            count -= ceil_mode and (count - 1) * step >= size + before
            require(count > 0, "the window is larger than the padded input")
            counts.append(count)
        check_size([*counts, *kernel])
        axes = zip(counts, kernel, stride, padding, dilation, strict=True)
        taps = [
            spaced_taps(count, length, step, gap, before)
            for count, length, step, (before, _), gap in axes
        ]
        return cls(sizes, taps)

    @classmethod
    def adaptive(cls, sizes: Sequence[int], counts: Sequence[int]) -> "Windows":
        """So many windows that cover each axis evenly. The shorter ones end in padding."""
        taps = []
        for size, count in zip(sizes, result_shape(counts), strict=True):
            edges = np.arange(count + 1)[:, None] * size
            starts, ends = edges[:-1] // max(count, 1), -(-edges[1:] // max(count, 1))
            places = starts + np.arange((ends - starts).max(initial=1))
            taps.append(np.where(places < ends, places, -1))
        return cls(sizes, taps)

    @property
    def length(self) -> int:
        """The number of taps in a window."""
        return math.prod(taps.shape[1] for taps in self.taps)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(taps) for taps in self.taps)

    def positions(self) -> Array:
        """Each tap's place in the flattened image, as (*windows, taps), with -1 in the padding."""
        check_size([*self.shape, self.length])
        rank = len(self.sizes)
        flat, inside = np.zeros((), np.int64), np.ones((), bool)
        for axis, (size, taps) in enumerate(zip(self.sizes, self.taps, strict=True)):
            spread = np.expand_dims(taps, [n for n in range(2 * rank) if n % rank != axis])
            flat, inside = flat * size + spread, inside & (spread >= 0) & (spread < size)
        return np.where(inside, flat, -1).reshape(*self.shape, self.length)

    def of(self, x: Value, padding: float) -> Value:
        """The windows of a channels-first x, as (batch, channels, *windows, taps)."""
        check_size([*x.shape[:2], *self.shape, self.length])
        images = x.reshape(*x.shape[:2], math.prod(self.sizes))
        padded = m.concat([images, np.full((*x.shape[:2], 1), padding)], -1)
        return padded[..., self.positions()]

    def columns(self, images: Array) -> Array:
        """Evenly spaced windows of channels-first images with zeros in the padding, as (channels,
        *taps, batch, *windows). This is `of` by slices, which are quicker than indices."""
        check_size([*images.shape[:2], *self.shape, self.length])
        kernel = [taps.shape[1] for taps in self.taps]
        zero = m.zeros(()).data
        columns = np.full((images.shape[1], *kernel, len(images), *self.shape), zero, images.dtype)
        for tap in np.ndindex(*kernel):
            sources, targets = [], []
            for size, taps, number in zip(self.sizes, self.taps, tap, strict=True):
                places = taps[:, number]
                first, stop = np.searchsorted(places, (0, size))
                step = places[1] - places[0] if len(places) > 1 else 1
                start = places[first] if first < stop else 0
                sources.append(slice(start, start + (stop - first) * step, step))
                targets.append(slice(first, stop))
            every = slice(None)
            taken = images[(every, every, *sources)].swapaxes(0, 1)
            columns[(every, *tap, every, *targets)] = taken
        return columns

    def means(self, x: Value) -> Value:
        """The mean of each window of a channels-first x, without the padding."""
        return self.of(x, padding=0).sum(-1) / self.count_within([0] * len(self.sizes))

    def overlaid(self, taps: Value) -> Value:
        """The adjoint of `of`: images in which each tap has been added at its place."""
        result_shape([*taps.shape[:2], *self.sizes])
        batch, channels, area = *taps.shape[:2], math.prod(self.sizes)
        images = np.arange(batch * channels).reshape(batch, channels, *[1] * (taps.ndim - 2))
        places = images * (area + 1) + self.positions() % (area + 1)
        totals = m.accumulate(taps, places, batch * channels * (area + 1))
        inside = totals.reshape(batch, channels, area + 1)[..., :-1]
        return inside.reshape(batch, channels, *self.sizes)

    def count_within(self, margins: Sequence[int]) -> Array:
        """How many taps of each window lie in the image or within these margins of it."""
        counts = [
            ((taps >= -margin) & (taps < size + margin)).sum(axis=1)
            for size, taps, margin in zip(self.sizes, self.taps, margins, strict=True)
        ]
        return np.asarray(reduce(np.multiply.outer, counts))
