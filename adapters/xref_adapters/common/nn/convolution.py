"""Convolutions composed of a gather or a scatter and a product of matrices."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.nn.windows import convolution_margins, gathered, in_layout, padded_table


class Transposition:
    """A transposed convolution's geometry. `margins` are cut from the whole result; < 0 adds."""

    def __init__(
        self, x_shape: Sequence[int], weight_shape: Sequence[int], groups: int, **geometry: Any
    ) -> None:
        self.counts, self.kernel = list(x_shape[2:]), list(weight_shape[2:])
        names = ("stride", "dilation", "padding", "output_padding")
        lists = [per_axis(geometry[name], len(self.counts)) for name in names]
        need(all(len(values) == len(self.counts) for values in (self.kernel, *lists)))
        need(groups > 0 and x_shape[1] == weight_shape[0] and x_shape[1] % groups == 0)
        need(all(x_shape[1:]))
        self.stride, self.dilation = lists[:2]
        self.spans, self.margins, self.sizes = [], [], []
        for count, k, step, gap, pad, extra in zip(self.counts, self.kernel, *lists, strict=True):
            self.spans.append((k - 1) * gap + 1)
            self.margins.append((pad, pad - extra))
            self.sizes.append((count - 1) * step + self.spans[-1] - 2 * pad + extra)
            need(min(step, gap, self.sizes[-1]) > 0 and pad >= 0 and 0 <= extra < max(step, gap))

    def table(self) -> Any:
        margins = [(pad, max(after, 0)) for pad, after in self.margins]
        table = padded_table(self.sizes, self.kernel, self.stride, margins, self.dilation)
        return table[tuple(map(slice, self.counts))]


def biased(xp: Any, result: Any, bias: Any) -> Any:
    if bias is None:
        return result
    need(tuple(bias.shape) == (result.shape[1],))
    return result + xp.reshape(bias, (-1, *[1] * (len(result.shape) - 2)))


def in_batches(xp: Any, rank: int, compute: Compute) -> Compute:
    """`in_layout` for an operator that has no data_format."""
    return partial(in_layout(xp, rank, compute), data_format="channels_first")


def _blocks(
    sizes: Sequence[int], kernel_size: Any, stride: Any, padding: Any, dilation: Any
) -> Any:
    kernel, steps, gaps = (per_axis(value, len(sizes)) for value in (kernel_size, stride, dilation))
    need(len(kernel) == len(gaps) and (padding != "same" or set(steps) == {1}))
    return padded_table(sizes, kernel, steps, convolution_margins(padding, kernel, gaps), gaps)


def _columns(xp: Any, x: Any, table: Any) -> Any:
    taps = table.reshape(-1, table.shape[-1]).T
    return xp.reshape(gathered(xp, x, taps), (x.shape[0], x.shape[1] * len(taps), taps.shape[1]))


def _images(xp: Any, add_at: Compute, columns: Any, table: Any, sizes: Sequence[int]) -> Any:
    (batch, rows, blocks), length = columns.shape, table.shape[-1]
    need(rows % length == 0 and blocks * length == table.size)
    channels, area = rows // length, math.prod(sizes)
    taps = xp.transpose(xp.reshape(columns, (batch * channels, table.size)))
    totals = add_at(taps, np.moveaxis(table, -1, 0).ravel(), area + 1)[:area]
    return xp.reshape(xp.transpose(totals), (batch, channels, *sizes))


def _own_dtype(xp: Any, result: Any, x: Any) -> Any:
    """NumPy multiplies bfloat16 and float8 matrices into float32."""
    return result.astype(x.dtype) if xp is np and x.dtype.kind not in "biu" else result


def _convolve(xp: Any, x: Any, weight: Any, bias: Any, *, groups: int, **geometry: Any) -> Any:
    need(len(weight.shape) == len(x.shape))
    filters, depth, *kernel = weight.shape
    need(groups > 0 and x.shape[1] == depth * groups and filters % groups == 0)
    table = _blocks(x.shape[2:], kernel, **geometry)
    *image, length = table.shape
    shape = x.shape[0], groups, depth * length, math.prod(image)
    columns = xp.reshape(_columns(xp, x, table), shape)
    product = xp.matmul(xp.reshape(weight, (groups, filters // groups, depth * length)), columns)
    return _own_dtype(xp, biased(xp, xp.reshape(product, (x.shape[0], filters, *image)), bias), x)


def _transposed(
    xp: Any, add_at: Compute, x: Any, weight: Any, bias: Any, *, groups: int, **geometry: Any
) -> Any:
    way = Transposition(x.shape, weight.shape, groups, **geometry)
    batch, depth, places = x.shape[0], x.shape[1] // groups, math.prod(way.counts)
    filters = xp.transpose(xp.reshape(weight, (groups, depth, -1)), (0, 2, 1))
    product = xp.matmul(filters, xp.reshape(x, (batch, groups, depth, places)))
    columns = xp.reshape(product, (batch, groups * filters.shape[1], places))
    return _own_dtype(xp, biased(xp, _images(xp, add_at, columns, way.table(), way.sizes), bias), x)


def _unfold(xp: Any, x: Any, **geometry: Any) -> Any:
    return _columns(xp, x, _blocks(x.shape[2:], **geometry))


def _fold(xp: Any, add_at: Compute, x: Any, *, output_size: Any, **geometry: Any) -> Any:
    sizes = per_axis(output_size, 2)
    need(len(sizes) == 2)
    return _images(xp, add_at, x, _blocks(sizes, **geometry), sizes)


def convolutions(xp: Any, add_at: Compute) -> dict[str, Route]:
    """A route for each operator. `add_at(rows, places, size)` adds each row at its place."""
    computes = {
        "unfold": in_batches(xp, 2, partial(_unfold, xp)),
        "fold": in_batches(xp, 1, partial(_fold, xp, add_at)),
    }
    for rank in (1, 2, 3):
        computes[f"conv{rank}d"] = in_layout(xp, rank, partial(_convolve, xp))
        computes[f"conv_transpose{rank}d"] = in_layout(xp, rank, partial(_transposed, xp, add_at))
    return {name: composite(compute, "works on columns") for name, compute in computes.items()}
