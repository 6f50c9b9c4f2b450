"""Layouts and sliding windows, for frameworks that lack an operator or one of its attributes."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from xref.adapter import Compute, need
from xref_adapters.common.attributes import output_sizes, per_axis


def has_channels_last(data_format: str, rank: int) -> bool:
    """Whether the channels follow the `rank` spatial axes."""
    need(data_format.startswith("channels") or len(data_format) == rank + 2)
    return data_format.endswith(("C", "last"))


def in_layout(
    xp: Any, rank: int, compute: Compute, *, last: bool = False, needs_batch: bool = True
) -> Compute:
    """Gives `compute` a batch with channels first (or last), whatever the case's data_format."""

    def route(x: Any, *others: Any, data_format: str, **attrs: Any) -> Any:
        need(len(x.shape) - rank in (1, 2))
        adds_batch = needs_batch and len(x.shape) == rank + 1
        x = x[None] if adds_batch else x
        moves, first = has_channels_last(data_format, rank) != last, len(x.shape) - rank - 1
        theirs, ours = (first, -1) if last else (-1, first)
        result = compute(xp.moveaxis(x, theirs, ours) if moves else x, *others, **attrs)

        def restored(output: Any) -> Any:
            output = xp.moveaxis(output, ours, theirs) if moves else output
            return output[0] if adds_batch else output

        return tuple(map(restored, result)) if isinstance(result, tuple) else restored(result)

    return route


def convolution_margins(
    padding: Any, kernel: Sequence[int], dilation: Any
) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(margin, margin) for margin in per_axis(padding, len(kernel))]
    gaps = per_axis(dilation, len(kernel))
    need(len(gaps) == len(kernel))
    spans = [(k - 1) * gap * (padding == "same") for k, gap in zip(kernel, gaps, strict=True)]
    return [(span // 2, span - span // 2) for span in spans]


class Pooling:
    """A pooling's geometry, with the padding after the image grown to what ceil_mode needs."""

    def __init__(
        self,
        sizes: Sequence[int],
        kernel_size: Any,
        stride: Any,
        padding: Any = 0,
        ceil_mode: bool = False,
        dilation: Any = 1,
    ) -> None:
        rank = len(sizes)
        self.sizes, self.kernel = list(sizes), per_axis(kernel_size, rank)
        self.stride = self.kernel if stride in (None, []) else per_axis(stride, rank)
        self.padding, self.dilation = per_axis(padding, rank), per_axis(dilation, rank)
        geometry = (self.sizes, self.kernel, self.stride, self.padding, self.dilation)
        need(all(len(values) == rank for values in geometry))
        self.starts, self.margins = [], []
        for size, k, step, pad, gap in zip(*geometry, strict=True):
            # Nothing in a composition would refuse these, which says nothing of its framework.
            need(step > 0 and gap > 0 and 0 <= 2 * pad <= k)
            span = (k - 1) * gap + 1
            starts = np.arange(-pad, size + pad - span + (step if ceil_mode else 1), step)
            starts = starts[starts < size] if ceil_mode else starts
            need(k > 0 and starts.size)
            self.starts.append(starts)
            self.margins.append((pad, max(int(starts[-1]) + span - size, 0)))

    def table(self) -> Any:
        return padded_table(self.sizes, self.kernel, self.stride, self.margins, self.dilation)

    def divisors(self, count_include_pad: bool, divisor_override: int | None) -> Any:
        need(divisor_override != 0)
        counts = []
        for size, k, pad, starts in zip(
            self.sizes, self.kernel, self.padding, self.starts, strict=True
        ):
            margin = pad if count_include_pad else 0
            counts.append(np.minimum(starts + k, size + margin) - np.maximum(starts, -margin))
        divisors = reduce(np.multiply.outer, counts)
        return np.full_like(divisors, divisor_override) if divisor_override else divisors


def window_table(
    sizes: Sequence[int], kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> Any:
    """Each window's taps as places in the flattened image: (*windows, taps)."""
    spans = [(k - 1) * gap + 1 for k, gap in zip(kernel, dilation, strict=True)]
    need(all(span <= size for span, size in zip(spans, sizes, strict=True)))
    places = np.arange(math.prod(sizes)).reshape(sizes)
    views = np.lib.stride_tricks.sliding_window_view(places, spans)
    table = views[tuple(slice(None, None, step) for step in (*stride, *dilation))]
    return table.reshape(*table.shape[: len(sizes)], math.prod(kernel))


def padded_table(
    sizes: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    margins: Sequence[tuple[int, int]],
    dilation: Sequence[int],
) -> Any:
    """As `window_table`, where a tap in the margins has the place after the image's last."""
    need(len(sizes) == len(kernel) == len(stride) == len(margins) == len(dilation))
    need(min(*kernel, *stride, *dilation) > 0)
    area = math.prod(sizes)
    places = np.pad(np.arange(area).reshape(sizes), margins, constant_values=area)
    return places.ravel()[window_table(places.shape, kernel, stride, dilation)]


def adaptive_table(sizes: Sequence[int], output_size: Any) -> Any:
    """As `padded_table` for an adaptive pooling, whose shorter windows are filled up."""
    rank, area = len(sizes), math.prod(sizes)
    counts = output_sizes(sizes, output_size)
    need(area)
    places, inside = np.zeros((), np.int64), np.ones((), bool)
    for axis, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        need(count >= 0)
        number = np.arange(count)[:, None]
        first, last = number * size // count, ((number + 1) * size - 1) // count
        taps = first + np.arange((last - first).max(initial=0) + 1)
        others = [n for n in range(2 * rank) if n % rank != axis]
        places = places * size + np.expand_dims(taps, others)
        inside = inside & np.expand_dims(taps <= last, others)
    shape = (*places.shape[:rank], math.prod(places.shape[rank:]))
    return np.where(inside, places, area).reshape(shape)


def gathered(xp: Any, x: Any, table: Any, padding: float = 0) -> Any:
    """The taps that a padded table names: (batch, channels, *windows, taps)."""
    batch, channels, *sizes = x.shape
    images = xp.reshape(x, (batch, channels, math.prod(sizes)))
    return xp.take(
        xp.pad(images, [(0, 0), (0, 0), (0, 1)], constant_values=padding), table, axis=-1
    )
