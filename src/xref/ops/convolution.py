"""Convolution, with PyTorch's attributes and a `data_format`."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from xref.ops._windows import DataFormat, Windows, channels_first
from xref.spec import (
    Example,
    Input,
    Latitude,
    Operator,
    Sample,
    Sizes,
    Value,
    m,
    operator,
    per_axis,
    require,
)
from xref.spec.accuracy import ACCUMULATED


def _convolution_samples(rank: int) -> Iterator[Sample]:
    image, kernel = (5, 6, 7)[-rank:], (2, 2, 3)[-rank:]
    x, weight = (2, 4, *image), (6, 4, *kernel)
    yield Sample(x, weight, (6,))
    yield Sample(x, weight, stride=2, padding=1)
    yield Sample(x, weight, dilation=2, padding="same")
    yield Sample(x, (6, 2, *kernel), (6,), groups=2, stride=[1, 2, 3][-rank:])
    yield Sample((2, *image, 4), weight, data_format="channels_last")
    yield Sample(x, weight, stride=2, dilation=2).edge("stride with dilation")
    yield Sample(x[1:], weight).edge("no batch axis")
    yield Sample((0, *x[1:]), weight).edge("empty batch")
    deep = Input((1, 1024, *kernel), fill=1)
    yield Sample(deep, deep).edge("many channels")
    yield Sample(x, (6, 3, *kernel)).invalid("channels that do not match")
    yield Sample(x, (6, 4, *[8] * rank)).invalid("a kernel larger than the input")


def _margins(
    padding: Sizes | str, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(margin, margin) for margin in per_axis("padding", padding, len(kernel), least=0)]
    require(padding == "valid" or max(stride) == 1, 'padding "same" needs a stride of 1')
    spans = [(k - 1) * gap * (padding == "same") for k, gap in zip(kernel, dilation, strict=True)]
    return [(span // 2, span - span // 2) for span in spans]


def _conv(rank: int, examples: Sequence[Example]) -> Operator:
    @operator(
        ACCUMULATED,
        list(_convolution_samples(rank)),
        name=f"conv{rank}d",
        aliases=[f"conv{rank}d_v2"],
        nonfinite=Latitude.CUSTOMARY,
        open_points="An infinity or a NaN may reach further, as padding is multiplied or skipped.",
        examples=examples,
    )
    def conv(
        x: Value,
        weight: Value,
        bias: Value | None = None,
        *,
        stride: Sizes = 1,
        padding: Sizes | Literal["valid", "same"] = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        data_format: DataFormat = "channels_first",
    ) -> Value:
        """The cross-correlation of the zero-padded x with weight, plus bias. In any data_format the
        weight is (output channels, input channels / groups, *kernel)."""
        x, restored = channels_first(x, rank, data_format)
        require(weight.ndim == rank + 2 and weight.size, f"weight must fill {rank + 2} axes")
        (batch, channels), (filters, depth, *kernel) = x.shape[:2], weight.shape
        require(groups > 0 and filters % groups == 0, "groups must divide the output channels")
        require(
            depth * groups == channels, f"weight takes {depth * groups} channels, not {channels}"
        )
        require(bias is None or bias.shape == (filters,), f"bias must have the shape [{filters}]")
        steps = per_axis("stride", stride, rank, least=1)
        gaps = per_axis("dilation", dilation, rank, least=1)
        margins = _margins(padding, kernel, steps, gaps)
        windows = Windows.sliding(x.shape[2:], kernel, steps, margins, gaps)
        terms, places = depth * math.prod(kernel), math.prod(windows.shape)
        columns = windows.of(x, padding=0).moveaxis(-1, 2).reshape(batch, groups, terms, places)
        product = m.matmul(weight.reshape(groups, filters // groups, terms), columns)
        result = product.reshape(batch, filters, *windows.shape)
        return restored(result if bias is None else result + bias.reshape(filters, *[1] * rank))

    return conv


conv2d = _conv(2, [Example([[[1.0, 2.0, 3.0]]], [[[[10.0, 1.0]]]], [0.5], gives=[[[12.5, 23.5]]])])
