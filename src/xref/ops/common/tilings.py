"""How the problems of several families are cut into tiles."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from xref.ops.common.windows import has_channels_last
from xref.spec import Array, axes_of, broadcast, per_axis
from xref.spec.tiling import Labels, Part, Spans, Tiling, averaged, by_elements, numbered

ROWS, COLUMNS = ["row", None], [None, "column"]


def of_product(x: Array, y: Array, addend: Array | None = None, **attrs: Any) -> Tiling:
    """For stacks of matrices, or vectors, and anything that is added to their product."""
    batch = numbered(max(x.ndim, y.ndim, 2) - 2)
    left = [*batch, *ROWS] if x.ndim > 1 else [None]
    right = [*batch, *COLUMNS] if y.ndim > 1 else [None]
    result = [*batch, *["row"] * (x.ndim > 1), *["column"] * (y.ndim > 1)]
    if not result and addend is None:
        return Tiling([["term"]] * 2, [()])
    shape = (*broadcast(x.shape[:-2], y.shape[:-2]), *x.shape[-2:-1], *y.shape[-1:] * (y.ndim > 1))
    # Large tiles, since each reads its rows and columns in full.
    return Tiling([left, right, result], [result], math.prod(shape) // 2 + 1)


def of_scaled_sum(addend: Array, x: Array, y: Array, **attrs: Any) -> Tiling:
    tiling = of_product(x, y, addend)
    return replace(tiling, inputs=[tiling.inputs[2], *tiling.inputs[:2]])


def of_linear(x: Array, weight: Array, bias: Array | None) -> Tiling:
    rows = numbered(x.ndim - 1)
    result = [*rows, *["column"] * (weight.ndim == 2)]
    size = math.prod((*x.shape[:-1], *weight.shape[:-1]))
    return Tiling([[*rows, None], ["column", None], result], [result], size // 2 + 1)


def of_loss(*inputs: Array | None, reduction: str = "sum", **attrs: Any) -> Tiling:
    """For a loss of each element, and their sum or mean."""
    tiling = by_elements(*inputs)
    if reduction == "none":
        return tiling
    tiling, shapes = replace(tiling, outputs=[()]), [x.shape for x in inputs if x is not None]
    if reduction != "batchmean":
        return averaged(tiling, *shapes) if reduction == "mean" else tiling

    def adjust(part: Part, spans: Spans) -> Part:
        return replace(part.with_attrs(reduction="sum"), scale=Fraction(1, broadcast(*shapes)[0]))

    return replace(tiling, adjust=adjust)


def image_labels(ndim: int, rank: int, data_format: Any, channel: str | None = "channel") -> Labels:
    spatial = [None] * rank
    image = [*spatial, channel] if has_channels_last(data_format, rank) else [channel, *spatial]
    return ["batch", *image] if ndim == rank + 2 else image


def of_images(x: Array, *, rank: int | None = None, **attrs: Any) -> Tiling:
    """For an operator on each channel of each image alone."""
    rank = x.ndim - 2 if rank is None else rank
    labels = image_labels(x.ndim, rank, attrs.get("data_format", "channels_first"))
    growth = 1.0
    if "kernel_size" in attrs:
        kernel = per_axis("kernel_size", attrs["kernel_size"], rank, least=1)
        stride = per_axis("stride", attrs["stride"] or list(kernel), rank, least=1)
        growth = max(math.prod(kernel) / math.prod(stride), 1)
    elif sizes := attrs.get("size") or attrs.get("scale_factor"):  # each output has four taps
        growth = 4 * math.prod(sizes if isinstance(sizes, list) else [sizes] * rank)
        if attrs.get("size"):
            growth /= math.prod(n for n, label in zip(x.shape, labels, strict=True) if not label)
    return Tiling([labels], [labels], int(x.size * max(growth, 1)))


def beside_axis(*inputs: Any, axis: Any, **attrs: Any) -> Tiling | None:
    """For an operator along `axis` whose tensors of the first one's rank do not broadcast."""
    tensors = [x for one in inputs for x in (one if isinstance(one, list) else [one])]
    rank = tensors[0].ndim
    shapes = [x.shape for x in tensors if x is not None and x.ndim == rank]
    uneven = [n for n in range(rank) if len({shape[n] for shape in shapes}) > 1]
    labels = numbered(rank, but=[*axes_of(axis, rank), *uneven])
    given = [one[0] if isinstance(one, list) else one for one in inputs]
    return Tiling([labels if x is not None and x.ndim == rank else () for x in given], [labels])


def by_last_axis(
    *inputs: Array | None, positions: Sequence[int] = (0,), **attrs: Any
) -> Tiling | None:
    """For an operator on rows that indices pick: the tensors at `positions` are cut by columns."""
    first = inputs[positions[0]]
    if first is None or first.ndim < 2:
        return None
    rows = max(
        x.size // x.shape[-1] if n in positions else x.size
        for n, x in enumerate(inputs)
        if x is not None
    )
    rows = max(rows, attrs.get("num_weights", 0), attrs.get("num_segments", 0))
    labels = [["column"] * (n in positions) for n in range(len(inputs))]
    return Tiling(labels, [["column"]], rows * first.shape[-1] // 8)


def by_batch(x: Array, **attrs: Any) -> Tiling | None:
    """For an operator on each image of four axes, whose result has at least three."""
    rank = 3 if "kernel_size" in attrs else 4
    return (
        Tiling([["batch", *[None] * 3]], [["batch", *[None] * (rank - 1)]]) if x.ndim == 4 else None
    )


def permuted(x: Array, order: Sequence[int]) -> Tiling:
    labels = numbered(x.ndim)
    return Tiling([[labels[n] for n in np.argsort(order)]], [labels])


def of_reshape(x: Array, *, shape: list[int]) -> Tiling | None:
    """By runs of elements that are whole along the first axis of both shapes."""
    rest = shape[1:]
    if (
        not x.ndim
        or min(rest, default=1) < 1
        or shape[0] not in (-1, x.size // math.prod(rest))
        or x.size % math.prod(rest)
    ):
        return None

    def adjust(part: Part, spans: Spans) -> Part:
        return part.with_attrs(shape=[-1, *shape[1:]])

    runs = {"axis 0": math.gcd(len(x), x.size // math.prod(rest))}
    inputs, outputs = (["axis 0", *[None] * (rank - 1)] for rank in (x.ndim, len(shape)))
    return Tiling([inputs], [outputs], lengths=runs, adjust=adjust)


def swapped(x: Array, first: int, second: int) -> Tiling:
    order = list(range(x.ndim))
    order[first], order[second] = order[second], order[first]
    return permuted(x, order)


def by_channels(x: Array, *others: Array, data_format: Any = "channels_first") -> Tiling:
    """For an operator on each element and a vector along the channels."""
    labels = numbered(x.ndim)
    return Tiling([labels, [labels[-1 if data_format.endswith(("C", "last")) else 1]]], [labels])
