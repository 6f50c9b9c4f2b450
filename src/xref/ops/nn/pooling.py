"""Means, maxima and norms of the windows of a batch of images."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np

from xref.base.dtypes import REALS
from xref.ops.common.derivatives import gradient_conventions
from xref.ops.common.reducing import held_at_zero, powers_to_sum
from xref.ops.common.samples import one_row
from xref.ops.common.tilings import of_images
from xref.ops.common.windows import DataFormat, Windows, channels_first
from xref.ops.nn._maxima import indices_fit_maxima, maxima, tied_maxima
from xref.records.kinds import Kind
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import ACCUMULATED, PROPAGATED, SELECTED
from xref.spec.answer import Latitude
from xref.spec.checks import per_axis, require
from xref.spec.declare import Traits
from xref.spec.operator import Convention, Operator
from xref.spec.signature import Sizes

FAMILY = "pooling"
_RANKS = (1, 2, 3)
_ALIASES = {
    "avg_pool2d": ["avg_pool", "avg_pool_v2"],
    "max_pool2d": ["max_pool", "max_pool_v2", "max_pool_v3"],
    "max_pool2d_with_indices": ["max_pool_with_argmax_v3"],
    "max_pool3d_with_indices": ["max_pool3d_with_argmax_v2"],
}


def _image(rank: int) -> tuple[int, ...]:
    return (3, 4, 5) if rank > 2 else (7, 11)[-rank:]


def _along_row(rank: int, last: int, others: int = 1) -> list[int]:
    return [*[others] * (rank - 1), last]


def _pooling_samples(rank: int) -> Iterator[Sample]:
    image = _image(rank)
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


def _sliding(
    sizes: Sequence[int],
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    dilation: Sizes = 1,
) -> Windows:
    rank = len(sizes)
    kernel = per_axis("kernel_size", kernel_size, rank, least=1)
    steps = kernel if stride in (None, []) else per_axis("stride", stride or 0, rank, least=1)
    margins = per_axis("padding", padding, rank, least=0)
    halves = (2 * margin <= size for margin, size in zip(margins, kernel, strict=True))
    require(all(halves), "padding must be at most half the kernel_size")
    both_sides = [(margin, margin) for margin in margins]
    gaps = per_axis("dilation", dilation, rank, least=1)
    return Windows.sliding(sizes, kernel, steps, both_sides, gaps, ceil_mode)


def _adaptive(sizes: Sequence[int], output_size: int | list[int | None]) -> Windows:
    rank = len(sizes)
    wanted = [output_size] * rank if isinstance(output_size, int) else output_size
    require(len(wanted) == rank, f"output_size needs {rank} values, not {len(wanted)}")
    counts = [size if n is None else n for size, n in zip(sizes, wanted, strict=True)]
    return Windows.adaptive(sizes, per_axis("output_size", counts, rank, least=0))


def _avg_pool(rank: int, examples: Sequence[Example]) -> Operator:
    # Here a gradient is a sum of many shares, which a 16-bit accumulator loses.
    overlapping = Sample((1, 1, *[9] * rank), kernel_size=5, stride=1)

    @operator(
        ACCUMULATED,
        [*_average_samples(rank), overlapping.only(["float16", "bfloat16"]).edge("wide overlap")],
        name=f"avg_pool{rank}d",
        aliases=_ALIASES.get(f"avg_pool{rank}d", ()),
        examples=examples,
        tiling=partial(of_images, rank=rank),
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
        windows = _sliding(x.shape[2:], kernel_size, stride, padding, ceil_mode)
        margins = per_axis("padding", padding, rank, least=0)
        counts = windows.count_within(margins if count_include_pad else [0] * rank)
        return restored(windows.of(x, padding=0).sum(-1) / (divisor_override or counts))

    return avg_pool


def _adaptive_samples(rank: int) -> list[Sample]:
    image = _image(rank)
    shape, smaller = (2, 3, *image), [2, 3, 4][-rank:]
    return [
        Sample(shape, output_size=smaller),
        Sample(shape, output_size=1),
        Sample(shape, output_size=[None, None, 13][-rank:]),
        Sample((2, *image, 3), output_size=smaller, data_format="channels_last"),
        Sample(shape[1:], output_size=smaller).edge("no batch axis"),
        Sample((0, 3, *image), output_size=smaller).edge("empty batch"),
        Sample(shape, output_size=[2] * (rank + 1)).invalid("an output_size of another rank"),
    ]


def _adaptive_avg_pool(rank: int) -> Operator:
    ones = Input((1, 1, *[round(4096 ** (1 / rank))] * rank), fill=1)
    thirds = _along_row(rank, 3)

    @operator(
        ACCUMULATED,
        [*_adaptive_samples(rank), Sample(ones, output_size=1).edge("one large window")],
        name=f"adaptive_avg_pool{rank}d",
        examples=[
            Example(
                one_row(rank, 1, 2, 4, 6, 9), output_size=thirds, gives=one_row(rank, 1.5, 4, 7.5)
            )
        ],
        tiling=partial(of_images, rank=rank),
    )
    def adaptive_avg_pool(
        x: Value, *, output_size: int | list[int | None], data_format: DataFormat = "channels_first"
    ) -> Value:
        """The mean of each window. Of n windows on an axis of size s, number i runs from
        floor(i s / n) up to ceil((i + 1) s / n). An output_size of None keeps that axis."""
        x, restored = channels_first(x, rank, data_format)
        return restored(_adaptive(x.shape[2:], output_size).means(x))

    return adaptive_avg_pool


def _traits_of_maxima(
    definition: str, rank: int, find: Callable[..., Windows], indexed: bool
) -> dict[str, Any]:
    traits = Traits(
        definition=definition,
        dtypes=REALS,
        signed_zero=False,
        tiling=partial(of_images, rank=rank),
        open_points="Whether a NaN wins over the numbers in its window.",
    )
    if indexed:
        traits["definition"] += " The indices count through one channel's spatial axes."
        traits["open_points"] += " Which of equal elements is taken."
        traits["verify"] = partial(indices_fit_maxima, rank, find)
    return dict(traits)


def _max_pool(rank: int, indexed: bool) -> Operator:
    name = f"max_pool{rank}d" + "_with_indices" * indexed
    dilated = Sample((2, 3, *_image(rank)), kernel_size=2, stride=1, padding=1, dilation=2)
    values, indices = one_row(rank, 3, 5, 4), one_row(rank, 0, 3, 4)

    @operator(
        SELECTED,
        [*_pooling_samples(rank), dilated],
        name=name,
        aliases=_ALIASES.get(name, ()),
        examples=[
            Example(
                one_row(rank, 3, 1, 2, 5, 4),
                kernel_size=_along_row(rank, 2),
                ceil_mode=True,
                gives=(values, indices) if indexed else values,
            )
        ],
        **_traits_of_maxima(
            "The largest element of each window. The padding never wins.", rank, _sliding, indexed
        ),
    )
    def max_pool(
        x: Value,
        *,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        data_format: DataFormat = "channels_first",
    ) -> list[Output]:
        def find(sizes: Sequence[int]) -> Windows:
            return _sliding(sizes, kernel_size, stride, padding, ceil_mode, dilation)

        return maxima(x, rank, data_format, find, indexed)

    return max_pool


def _adaptive_max_pool(rank: int, indexed: bool) -> Operator:
    values, indices = one_row(rank, 3, 5), one_row(rank, 0, 3)
    definition = f"The largest element of each of adaptive_avg_pool{rank}d's windows."

    @operator(
        SELECTED,
        _adaptive_samples(rank),
        name=f"adaptive_max_pool{rank}d" + "_with_indices" * indexed,
        examples=[
            Example(
                one_row(rank, 3, 1, 2, 5, 4),
                output_size=_along_row(rank, 2),
                gives=(values, indices) if indexed else values,
            )
        ],
        **_traits_of_maxima(definition, rank, _adaptive, indexed),
    )
    def adaptive_max_pool(
        x: Value, *, output_size: int | list[int | None], data_format: DataFormat = "channels_first"
    ) -> list[Output]:
        return maxima(x, rank, data_format, partial(_adaptive, output_size=output_size), indexed)

    return adaptive_max_pool


def _lp_pool(rank: int) -> Operator:
    shape = (2, 3, *_image(rank))
    positive = Input(shape, range=(0.25, 4))

    def pooled(
        x: Value,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None,
        ceil_mode: bool,
        data_format: DataFormat,
        whole_windows: bool = False,
    ) -> Value:
        x, restored = channels_first(x, rank, data_format)
        windows = _sliding(x.shape[2:], kernel_size, stride, 0, ceil_mode)
        require(abs(norm_type) > 0, "norm_type must be a number other than 0")
        if abs(norm_type) == inf:
            sign = 1 if norm_type > 0 else -1
            return restored(abs(m.amax(windows.of(abs(x) * sign, padding=-inf), -1))[..., 0])
        sums = windows.of(powers_to_sum(x, norm_type), padding=0).sum(-1)
        if whole_windows:
            sums = sums / windows.count_within([0] * rank) * windows.length
        # PyTorch sets the gradient of a zero sum's root to zero.
        roots = m.power(sums if norm_type == 1 else held_at_zero(sums), 1 / m.lift(norm_type))
        return restored(roots)

    @operator(
        PROPAGATED,
        [
            Sample(shape, norm_type=2, kernel_size=2),
            Sample(positive, norm_type=1.5, kernel_size=3, stride=2),
            Sample(positive, norm_type=3, kernel_size=2, ceil_mode=True),
            Sample((2, *shape[2:], 3), norm_type=2, kernel_size=2, data_format="channels_last"),
            Sample(shape, norm_type=inf, kernel_size=2).edge("an infinite norm_type"),
            Sample(shape[1:], norm_type=2, kernel_size=2).edge("no batch axis"),
            Sample(shape, norm_type=2, kernel_size=12).invalid("a window larger than the input"),
        ],
        name=f"lp_pool{rank}d",
        conventions=[
            Convention(
                Kind.PARTIAL_WINDOW,
                "a window that ceil_mode cuts short is scaled up to the whole kernel",
                partial(pooled, whole_windows=True),
            ),
            Convention(
                Kind.ABSOLUTE_VALUES,
                "the powers are those of the elements' magnitudes",
                lambda x, **attrs: pooled(abs(x), **attrs),
            ),
        ],
        examples=[
            Example(
                one_row(rank, 3, -4),
                norm_type=2,
                kernel_size=_along_row(rank, 2),
                gives=one_row(rank, 5),
            ),
            Example(one_row(rank, 1e-5), norm_type=100, kernel_size=1, gives=one_row(rank, 1e-5)),
        ],
        tiling=partial(of_images, rank=rank),
    )
    def lp_pool(
        x: Value,
        *,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        ceil_mode: bool = False,
        data_format: DataFormat = "channels_first",
    ) -> Value:
        """(the sum of x ** norm_type over each window) ** (1 / norm_type). An infinite norm_type
        gives the largest magnitude, or if negative the smallest."""
        return pooled(x, norm_type, kernel_size, stride, ceil_mode, data_format)

    return lp_pool


def _in_zero_sums(
    rank: int, x: Value, norm_type: float, *, data_format: DataFormat, **geometry: Any
) -> Array:
    """The elements of the windows whose powers cancel."""
    x, restored = channels_first(x, rank, data_format)
    windows = _sliding(x.shape[2:], padding=0, **geometry)
    powers = windows.of(m.power(x, norm_type), padding=0)
    cancels = np.broadcast_to(powers.sum(-1, keepdims=True) == 0, powers.shape)
    return restored(windows.overlaid(m.exactly(cancels.astype(np.int8)))) != 0


def _lp_kinks(rank: int, x: Value, *, norm_type: float, **attrs: Any) -> Array:
    if abs(norm_type) < inf:
        return np.asarray((x == 0) | _in_zero_sums(rank, x, norm_type, **attrs))
    sizes = abs(x) if norm_type > 0 else -abs(x)
    return np.asarray((x == 0) | tied_maxima(rank, _sliding, sizes, padding=0, **attrs))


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
avg_pool1d = _avg_pool(1, [Example([[1.0, 3.0, 8.0]], kernel_size=2, stride=1, gives=[[2.0, 5.5]])])
AVERAGES = [avg_pool1d, avg_pool2d, avg_pool3d, *map(_adaptive_avg_pool, _RANKS)]
AVERAGE_GRADIENTS = [backward(op, nonfinite=Latitude.FIXED) for op in AVERAGES]


def _of_rank(rank: int) -> Iterator[Operator]:
    """The pools of norms and of maxima, and their gradients."""
    yield (norms := _lp_pool(rank))
    yield backward(norms, kinks=partial(_lp_kinks, rank), conventions=gradient_conventions(norms))
    for declare, find in ((_max_pool, _sliding), (_adaptive_max_pool, _adaptive)):
        yield (largest := declare(rank, indexed=False))
        yield declare(rank, indexed=True)
        yield backward(largest, kinks=partial(tied_maxima, rank, find))


NORMS_AND_MAXIMA = [op for rank in _RANKS for op in _of_rank(rank)]
