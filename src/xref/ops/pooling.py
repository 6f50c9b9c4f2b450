"""Pooling, with PyTorch's attributes and a `data_format`."""

from collections.abc import Iterator, Sequence

from xref.ops._windows import DataFormat, Windows, channels_first
from xref.spec import (
    Example,
    Input,
    Latitude,
    Operator,
    Sample,
    Sizes,
    Value,
    backward,
    operator,
    per_axis,
    require,
)
from xref.spec.accuracy import ACCUMULATED


def _pooling_samples(rank: int) -> Iterator[Sample]:
    image = (3, 4, 5)[-rank:] if rank > 2 else (7, 11)[-rank:]
    shape = (2, 3, *image)
    yield Sample(shape, kernel_size=2)
    yield Sample(shape, kernel_size=[3, 2, 2][:rank], stride=[1, 2, 3][:rank])
    yield Sample(shape, kernel_size=3, stride=2, padding=1)
    yield Sample(shape, kernel_size=2, ceil_mode=True)
    yield Sample(shape, kernel_size=3, stride=3, padding=1, ceil_mode=True)
    yield Sample((2, *image, 3), kernel_size=2, data_format="channels_last")
    yield Sample(shape[1:], kernel_size=2).edge("no batch axis")
    yield Sample((0, 3, *image), kernel_size=2).edge("empty batch")
    yield Sample(shape, kernel_size=12).invalid("a window larger than the input")
    yield Sample(shape, kernel_size=2, padding=2).invalid("padding above half the window")


def _average_samples(rank: int) -> list[Sample]:
    samples = list(_pooling_samples(rank))
    image, side = samples[0].inputs[0], round(4096 ** (1 / rank))
    assert isinstance(image, Input)
    return [
        *samples,
        Sample(image, kernel_size=3, stride=2, padding=1, ceil_mode=True, count_include_pad=False),
        Sample(image, kernel_size=2, divisor_override=50),
        Sample(Input((1, 1, *[side] * rank), fill=1), kernel_size=side).edge("one large window"),
    ]


def _pooling_windows(
    x: Value, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, ceil_mode: bool
) -> tuple[Windows, Sequence[int]]:
    rank = x.ndim - 2
    kernel = per_axis("kernel_size", kernel_size, rank, least=1)
    steps = kernel if stride in (None, []) else per_axis("stride", stride or 0, rank, least=1)
    margins = per_axis("padding", padding, rank, least=0)
    halves = (2 * margin <= size for margin, size in zip(margins, kernel, strict=True))
    require(all(halves), "padding must be at most half the kernel_size")
    both_sides = [(margin, margin) for margin in margins]
    return Windows.sliding(x.shape[2:], kernel, steps, both_sides, [1] * rank, ceil_mode), margins


def _avg_pool(rank: int, examples: Sequence[Example]) -> Operator:
    @operator(
        ACCUMULATED,
        _average_samples(rank),
        name=f"avg_pool{rank}d",
        aliases=["avg_pool", "avg_pool_v2"] if rank == 2 else [],
        examples=examples,
    )
    def avg_pool(
        x: Value,
        *,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: DataFormat = "channels_first",
    ) -> Value:
        """The sum of each window of the zero-padded input, divided by divisor_override or else by
        the number of its taps that lie in the input (and its padding, with count_include_pad)."""
        require(divisor_override != 0, "divisor_override must not be 0")
        x, restored = channels_first(x, rank, data_format)
        windows, margins = _pooling_windows(x, kernel_size, stride, padding, ceil_mode)
        counts = windows.count_within(margins if count_include_pad else [0] * rank)
        return restored(windows.of(x, padding=0).sum(-1) / (divisor_override or counts))

    return avg_pool


_SQUARE = [[1.0, 2.0], [3.0, 6.0]]
avg_pool2d = _avg_pool(
    2,
    [
        Example([_SQUARE], kernel_size=2, divisor_override=3, gives=[[[4.0]]]),
        Example([_SQUARE], kernel_size=2, padding=1, gives=[[[0.25, 0.5], [0.75, 1.5]]]),
        Example([_SQUARE], kernel_size=2, padding=1, count_include_pad=False, gives=[_SQUARE]),
    ],
)
avg_pool3d = _avg_pool(3, [Example([[_SQUARE, _SQUARE]], kernel_size=2, gives=[[[[3.0]]]])])
AVERAGE_GRADIENTS = [backward(op, nonfinite=Latitude.FIXED) for op in (avg_pool2d, avg_pool3d)]
