"""Convolution, its transpose, and the sliding blocks that they work on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from xref.numerics.arithmetic import current
from xref.ops.common.copying import along
from xref.ops.common.samples import one_row
from xref.ops.common.tilings import by_batch, image_labels
from xref.ops.common.windows import (
    DataFormat,
    Windows,
    channels_first,
    has_channels_last,
    spaced_taps,
)
from xref.spec import Array, Example, Input, Sample, Value, backward, m, operator
from xref.spec.accuracy import ACCUMULATED, SELECTED
from xref.spec.answer import Latitude
from xref.spec.checks import per_axis, require
from xref.spec.operator import Operator
from xref.spec.signature import Sizes
from xref.spec.tiling import Part, Spans, Tiling

FAMILY = "convolution"
_convolving = partial(
    operator,
    ACCUMULATED,
    nonfinite=Latitude.CUSTOMARY,
    open_points="An infinity or a NaN may reach further, as padding is multiplied or skipped.",
)
# How much larger than its largest result the numbers in Winograd's F(4, 3) grow.
_GROWTH = 3
_IMAGES = {1: (7,), 2: (6, 7), 3: (3, 3, 5)}


def _convolution_samples(rank: int) -> Iterator[Sample]:
    image, kernel = _IMAGES[rank], (2, 2, 3)[-rank:]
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


def _transposed_samples(rank: int) -> Iterator[Sample]:
    image, kernel = (2, 2, 3)[-rank:], (2, 2, 3)[-rank:]
    x, weight = (2, 4, *image), (4, 3, *kernel)
    yield Sample(x, weight, (3,))
    yield Sample(x, weight, stride=2, padding=1, output_padding=1)
    yield Sample(x, weight, dilation=2, padding=1)
    yield Sample((1, *x[1:]), weight, (6,), groups=2, stride=[1, 1, 4][-rank:])
    yield Sample((2, *image, 4), weight, data_format="channels_last")
    yield Sample(x, weight, stride=2, dilation=2, padding=2).edge("stride with dilation")
    yield Sample(x[1:], weight).edge("no batch axis")
    yield Sample((0, *x[1:]), weight).edge("empty batch")
    deep, filters = Input((1, 1024, *kernel), fill=1), Input((1024, 1, *kernel), fill=1)
    yield Sample(deep, filters).edge("many channels")
    yield Sample(x, (3, 4, *kernel)).invalid("channels that do not match")
    yield Sample(x, weight, output_padding=1).invalid("an output_padding as large as the stride")


def _margins(
    padding: Sizes | str, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(margin, margin) for margin in per_axis("padding", padding, len(kernel), least=0)]
    require(padding == "valid" or max(stride) == 1, 'padding "same" needs a stride of 1')
    spans = [(k - 1) * gap * (padding == "same") for k, gap in zip(kernel, dilation, strict=True)]
    return [(span // 2, span - span // 2) for span in spans]


def _by_filters(x: Array, weight: Array, rank: int, attrs: Mapping[str, Any]) -> Tiling:
    """By images, and by groups or else by output channels."""
    groups, labels = attrs["groups"], image_labels(x.ndim, rank, attrs["data_format"])
    of_x = labels if groups > 1 else image_labels(x.ndim, rank, attrs["data_format"], None)

    def adjust(part: Part, spans: Spans) -> Part:
        span = spans.get("channel")
        return part.with_attrs(groups=span.stop - span.start) if span and groups > 1 else part

    inputs = [of_x, ["channel", *[None] * (rank + 1)], ["channel"]]
    elements = x.size * math.prod(weight.shape[2:]) // 4
    if groups > 1:
        return Tiling(inputs, [labels], elements, {"channel": groups}, adjust)
    return Tiling(inputs, [labels], elements, adjust=adjust, beside=["channel"])


def _by_images(x: Array, weight: Array, bias: Array | None, *, rank: int, **attrs: Any) -> Tiling:
    """Also by rows of the output, each of which takes some rows of the padded input."""
    tiling, kernel = _by_filters(x, weight, rank, attrs), weight.shape[2:]
    steps = per_axis("stride", attrs["stride"], rank, least=1)
    gaps = per_axis("dilation", attrs["dilation"], rank, least=1)
    margins = _margins(attrs["padding"], kernel, steps, gaps)
    axis = x.ndim - rank - has_channels_last(attrs["data_format"], rank)
    reach = (kernel[0] - 1) * gaps[0] + 1

    def adjust(part: Part, spans: Spans) -> Part:
        assert tiling.adjust
        part = tiling.adjust(part, spans)
        if "row" not in spans:
            return part
        start = spans["row"].start * steps[0] - margins[0][0]
        stop = (spans["row"].stop - 1) * steps[0] - margins[0][0] + reach
        rows = part.inputs[0][along(axis, slice(max(start, 0), max(stop, 0)))]
        before = min(max(-start, 0), stop - start)
        widths = [(0, 0)] * x.ndim
        widths[axis : axis + rank] = (
            (before, stop - start - before - rows.shape[axis]),
            *margins[1:],
        )
        return replace(part.with_attrs(padding=0), inputs=(np.pad(rows, widths), *part.inputs[1:]))

    def by_rows(labels: Sequence[str | None]) -> list[str | None]:
        return ["row" if n == axis else label for n, label in enumerate(labels)]

    count = (x.shape[axis] + sum(margins[0]) - reach) // steps[0] + 1
    return replace(
        tiling,
        inputs=[by_rows(tiling.inputs[0]), *tiling.inputs[1:]],
        outputs=[by_rows(tiling.outputs[0])],
        lengths={**tiling.lengths, "row": count},
        adjust=adjust,
        overlapping=["row"],
    )


def _by_images_of_transpose(
    x: Array, weight: Array, bias: Array | None, *, rank: int, **attrs: Any
) -> Tiling:
    tiling = _by_filters(x, weight, rank, attrs)
    elements = x.size // weight.shape[0] * weight.size // weight.shape[0]
    if attrs["groups"] > 1:
        return replace(tiling, elements=elements * attrs["groups"])
    inputs = [tiling.inputs[0], ["channel", *[None] * rank], ["channel"]]
    return replace(tiling, inputs=inputs, elements=elements, beside=())


def _biased(total: Value, bias: Value | None, terms: int) -> Value:
    if bias is None:
        return total
    channels = total.shape[1]
    require(bias.shape == (channels,), f"bias must have the shape [{channels}]")
    # A kernel may start its sum from the bias, which then takes part in every rounding.
    return total + m.as_term(bias, terms).reshape(channels, *[1] * (total.ndim - 2))


def _correlated(x: Value, weight: Value, windows: Windows, groups: int) -> Value:
    batch, filters = x.shape[0], weight.shape[0]
    # With the batch among the columns, the weight's gradient is one sum, as it is in a kernel.
    columns = m.move(windows.columns, x.constant()).reshape(
        groups, weight.size // filters, batch * math.prod(windows.shape)
    )
    product = m.matmul(weight.reshape(groups, filters // groups, -1), columns)
    result = product.reshape(filters, batch, *windows.shape).swapaxes(0, 1)
    return _by_transform(result, windows).with_gradient(
        (result, lambda g: _by_transform(g, windows)),
        (x, lambda g: _scattered(g, weight, windows, groups)),
    )


def _by_transform(images: Value, windows: Windows) -> Value:
    """Winograd's method and the FFT pass through larger numbers, and spread their errors."""
    if windows.length == 1 or not (current().model.tracks_variance and images.size):
        return images
    size = np.abs(images.nearest())
    largest = size.max(tuple(range(2, images.ndim)), keepdims=True, where=size < np.inf, initial=0)
    return m.through(images, m.exactly(largest * _GROWTH), in_registers=True)


def _scattered(x: Value, weight: Value, windows: Windows, groups: int) -> Value:
    """The adjoint of `_correlated`: each element of x adds a multiple of weight to its window."""
    batch, depth = x.shape[0], x.shape[1] // groups

    def spread(x: Value, weight: Value) -> Value:
        rows = x.swapaxes(0, 1).reshape(groups, depth, batch * math.prod(windows.shape))
        product = m.matmul(weight.reshape(groups, depth, -1).swapaxes(1, 2), rows)
        taps = product.reshape(groups * weight.shape[1], windows.length, batch, *windows.shape)
        return windows.overlaid(taps.moveaxis((0, 1), (1, -1)))

    result = spread(x, weight)
    if not current().model:
        return result
    # A kernel may add channels and taps in one long sum, which errs more than these two short ones.
    with current().untracked():
        size = spread(abs(Value(x.data)), abs(Value(weight.data)))
    places = windows.positions()
    overlaps = np.bincount(places[places >= 0], minlength=math.prod(windows.sizes))
    return _by_transform(
        m.as_term(result, depth * overlaps.reshape(windows.sizes), size.data), windows
    )


def _example(rank: int, *gives: float) -> Example:
    inputs = one_row(rank, 1, 2, 3), one_row(rank + 1, 10, 1), [0.5]
    return Example(*inputs, gives=one_row(rank, *gives))


def _conv(rank: int) -> Operator:
    @_convolving(
        list(_convolution_samples(rank)),
        name=f"conv{rank}d",
        aliases=[f"conv{rank}d_v2"],
        examples=[_example(rank, 12.5, 23.5)],
        tiling=partial(_by_images, rank=rank),
        long=lambda n, data: Sample(data(1, n, *[2] * rank), (2, n, *[1] * rank)),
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
        channels, (filters, depth, *kernel) = x.shape[1], weight.shape
        require(groups > 0 and filters % groups == 0, "groups must divide the output channels")
        require(
            depth * groups == channels, f"weight takes {depth * groups} channels, not {channels}"
        )
        steps = per_axis("stride", stride, rank, least=1)
        gaps = per_axis("dilation", dilation, rank, least=1)
        margins = _margins(padding, kernel, steps, gaps)
        windows = Windows.sliding(x.shape[2:], kernel, steps, margins, gaps)
        total = _correlated(x, weight, windows, groups)
        return restored(_biased(total, bias, depth * windows.length))

    return conv


def _conv_transpose(rank: int) -> Operator:
    @_convolving(
        list(_transposed_samples(rank)),
        name=f"conv_transpose{rank}d",
        aliases=[f"conv{rank}d_transpose"],
        examples=[_example(rank, 10.5, 21.5, 32.5, 3.5)],
        tiling=partial(_by_images_of_transpose, rank=rank),
        long=lambda n, data: Sample(data(1, n, *[2] * rank), (n, 2, *[1] * rank)),
    )
    def conv_transpose(
        x: Value,
        weight: Value,
        bias: Value | None = None,
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        data_format: DataFormat = "channels_first",
    ) -> Value:
        """The gradient of a convolution for its input, plus bias. padding is cut from both ends of
        the result, and output_padding added to the far one. In any data_format the weight is
        (input channels, output channels / groups, *kernel)."""
        x, restored = channels_first(x, rank, data_format)
        require(weight.ndim == rank + 2 and weight.size, f"weight must fill {rank + 2} axes")
        channels, (depth, _, *kernel) = x.shape[1], weight.shape
        require(depth == channels, f"weight takes {depth} channels, not {channels}")
        require(groups > 0 and channels % groups == 0, "groups must divide the input channels")
        sizes, taps = [], []
        for count, length, step, gap, margin, extra in zip(
            x.shape[2:],
            kernel,
            per_axis("stride", stride, rank, least=1),
            per_axis("dilation", dilation, rank, least=1),
            per_axis("padding", padding, rank, least=0),
            per_axis("output_padding", output_padding, rank, least=0),
            strict=True,
        ):
            require(extra < max(step, gap), "output_padding must be below the stride or dilation")
            sizes.append((count - 1) * step + (length - 1) * gap + 1 - 2 * margin + extra)
            taps.append(spaced_taps(count, length, step, gap, margin))
        require(min(sizes) > 0, "the padding leaves no output")
        total = _scattered(x, weight, Windows(sizes, taps), groups)
        return restored(_biased(total, bias, channels // groups * math.prod(kernel)))

    return conv_transpose


CONVOLUTIONS = [*map(_conv, _IMAGES), *map(_conv_transpose, _IMAGES)]
CONVOLUTION_GRADIENTS = [backward(op) for op in CONVOLUTIONS]


def _blocks(
    sizes: Sequence[int], kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes
) -> Windows:
    kernel = per_axis("kernel_size", kernel_size, 2, least=1)
    steps, gaps = per_axis("stride", stride, 2, least=1), per_axis("dilation", dilation, 2, least=1)
    return Windows.sliding(sizes, kernel, steps, _margins(padding, kernel, steps, gaps), gaps)


@operator(
    SELECTED,
    [
        Sample((2, 3, 4, 5), kernel_size=2),
        Sample((2, 3, 4, 5), kernel_size=[2, 3], stride=[1, 2], padding=1, dilation=[2, 1]),
        Sample((3, 4, 5), kernel_size=2).edge("no batch axis"),
        Sample((0, 3, 4, 5), kernel_size=2).edge("empty batch"),
        Sample((2, 3, 4, 5), kernel_size=5).invalid("a block larger than the input"),
    ],
    aliases=["im2col"],
    examples=[Example([[[1.0, 2.0, 3.0]]], kernel_size=[1, 2], gives=[[1, 2], [2, 3]])],
    tiling=by_batch,
)
def unfold(
    x: Value, *, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Value:
    """Each sliding block of the zero-padded (batch, channels, height, width) images as a column of
    (batch, channels x kernel height x kernel width, blocks)."""
    x, restored = channels_first(x, 2, "channels_first")
    windows = _blocks(x.shape[2:], kernel_size, dilation, padding, stride)
    shape = x.shape[0], x.shape[1] * windows.length, math.prod(windows.shape)
    return restored(windows.of(x, padding=0).moveaxis(-1, 2).reshape(*shape))


@operator(
    ACCUMULATED,
    [
        Sample((2, 12, 12), output_size=[4, 5], kernel_size=2),
        Sample(
            (2, 12, 12),
            output_size=[4, 5],
            kernel_size=[2, 3],
            stride=[1, 2],
            padding=1,
            dilation=[2, 1],
        ),
        Sample((12, 12), output_size=[4, 5], kernel_size=2).edge("no batch axis"),
        Sample((0, 12, 12), output_size=[4, 5], kernel_size=2).edge("empty batch"),
        Sample((2, 12, 12), output_size=4, kernel_size=2).invalid("another number of blocks"),
    ],
    aliases=["col2im"],
    examples=[
        Example(
            [[1.0, 2.0], [4.0, 8.0]], output_size=[1, 3], kernel_size=[1, 2], gives=[[[1, 6, 8]]]
        )
    ],
)
def fold(
    x: Value,
    *,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Value:
    """Images of output_size in which each column of x has been added where unfold takes it from."""
    x, restored = channels_first(x, 1, "channels_first")
    sizes = per_axis("output_size", output_size, 2, least=1)
    windows = _blocks(sizes, kernel_size, dilation, padding, stride)
    (batch, rows, columns), blocks = x.shape, math.prod(windows.shape)
    require(rows % windows.length == 0, f"x's rows must be a multiple of {windows.length}")
    require(columns == blocks, f"x must have {blocks} columns, one for each block")
    taps = x.reshape(batch, rows // windows.length, windows.length, *windows.shape)
    return restored(windows.overlaid(taps.moveaxis(2, -1)))


BLOCK_GRADIENTS = [backward(op, nonfinite=Latitude.FIXED) for op in (unfold, fold)]
