"""The maxima of windows: their values, their places, and the ties between them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from xref.ops.common.copying import along, picked
from xref.ops.common.windows import DataFormat, Layout, Windows, channels_first
from xref.spec import Array, Claim, Output, Value, m


def maxima(
    x: Value,
    rank: int,
    data_format: DataFormat,
    find: Callable[[Sequence[int]], Windows],
    indexed: bool,
) -> list[Output]:
    """The first maximum of each window that `find` gives, and with `indexed` its place."""
    outward = Layout.of(x.ndim, rank, data_format).outward
    x, restored = channels_first(x, rank, data_format)
    places = find(x.shape[2:]).positions()
    # A tap in the padding repeats one inside, as integers have no -inf to pad with.
    places = np.where(places < 0, places.max(axis=-1, keepdims=True), places)
    taps = picked(x.reshape(*x.shape[:2], math.prod(x.shape[2:])), along(2, places))
    best = m.argmax(taps, -1, keepdims=True)
    indices = np.take_along_axis(np.broadcast_to(places, taps.shape), best, -1)[..., 0]
    largest, nans = m.take_along_axis(taps, best, -1)[..., 0], m.isnan(taps)
    only_padding = indices < 0  # a dilated window can step over the whole image
    if only_padding.any():
        largest = m.where(only_padding, 0 if m.is_integer() else -math.inf, largest)
    mixed = nans.any(axis=-1) & ~nans.all(axis=-1)
    values = Output(restored(largest), customary=outward(mixed | only_padding))
    if not indexed:
        return [values]
    return [values, Output(outward(indices), is_index=True, by_property=True)]


def _images_and_places(
    x: Array, layout: Layout, find: Callable[..., Windows], geometry: dict[str, Any]
) -> tuple[Array, Array]:
    batch = layout.inward(x)
    images = batch.reshape(*batch.shape[:2], math.prod(batch.shape[2:]))
    return images, find(batch.shape[2:], **geometry).positions()


def indices_fit_maxima(
    rank: int,
    find: Callable[..., Windows],
    answer: Sequence[Array],
    expected: Sequence[Array],
    x: Array,
    *,
    data_format: DataFormat,
    **geometry: Any,
) -> Iterator[Claim]:
    layout = Layout.of(x.ndim, rank, data_format)
    images, places = _images_and_places(x, layout, find, geometry)
    values, indices = map(layout.inward, answer)
    judged = (places >= 0).any(axis=-1)
    named = (places == indices[..., None]) & (places >= 0)
    yield Claim("every index lies in its window", np.count_nonzero(judged & ~named.any(axis=-1)))
    taps, value = images[..., places], values[..., None]
    other = named & (taps != value) & ((taps == taps) | (value == value))
    yield Claim("each index points at its value", np.count_nonzero(other))


def tied_maxima(
    rank: int, find: Callable[..., Windows], x: Value, *, data_format: DataFormat, **geometry: Any
) -> Array:
    """The elements of x that share the maximum of some window."""
    layout, numbers = Layout.of(x.ndim, rank, data_format), x.nearest()
    images, places = _images_and_places(numbers, layout, find, geometry)
    taps = np.where(places < 0, -np.inf, images[..., places])
    winners = (taps == taps.max(axis=-1, keepdims=True)) & (places >= 0)
    batch, channel, *tap = np.nonzero(winners & (winners.sum(axis=-1, keepdims=True) > 1))
    tied = np.zeros(images.shape, bool)
    tied[batch, channel, places[tuple(tap)]] = True
    return layout.outward(tied.reshape(layout.inward(numbers).shape))
