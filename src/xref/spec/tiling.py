"""`Tiling`: the axes along which a large problem falls into parts that are worked out alone."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from xref.base.arrays import Array
from xref.spec.checks import axes_of, broadcast

# A label for each of a tensor's last axes, as in broadcasting. None marks one that stays whole.
Labels: TypeAlias = Sequence[str | None]
Spans: TypeAlias = Mapping[str, slice]


class PerTensor(tuple[Any, ...]):
    """The labels of a tensor list, where each tensor has its own."""


@dataclass(frozen=True)
class Part:
    """The inputs and attributes of a tile, and the factor that its outputs are scaled by."""

    inputs: tuple[Any, ...]
    attrs: Mapping[str, Any]
    scale: Fraction = Fraction(1)

    def with_attrs(self, **attrs: Any) -> "Part":
        return replace(self, attrs={**self.attrs, **attrs})


@dataclass(frozen=True)
class Tiling:
    """Axes with one label are cut together. An output that lacks a label is summed over its parts.

    A label is also the word by which a report names a place on that axis.
    """

    inputs: Sequence[Labels]  # those that are left out stay whole
    outputs: Sequence[Labels]  # the last stands for any further outputs
    # The elements of the largest step, if that is no input.
    elements: int = 0
    # How many parts a label has, where that is not the size of its axes, as with groups of heads.
    lengths: Mapping[str, int] = field(default_factory=dict)
    adjust: Callable[[Part, Spans], Part] | None = None
    # The labels by which `adjust` cuts the inputs itself. A gradient is not cut along them.
    overlapping: Collection[str] = ()
    beside: Collection[str] = ()  # the labels along which the largest step does not shrink
    # For an operator that plans its tiles itself: how much of each label a tile takes whose largest
    # step is to have so many elements, and the elements of that step in a given tile.
    extents: Callable[[int], Mapping[str, int]] | None = None
    steps: Callable[[Mapping[str, int]], float] | None = None

    def of_input(self, number: int) -> Labels:
        return self.inputs[number] if number < len(self.inputs) else ()

    def of_output(self, number: int) -> Labels:
        return self.outputs[min(number, len(self.outputs) - 1)]


# From the inputs, as arrays, and the attributes. None where this problem cannot be cut.
Tiler: TypeAlias = Callable[..., Tiling | None]


def numbered(rank: int, but: Collection[int] = ()) -> list[str | None]:
    return [None if axis in but else f"axis {axis}" for axis in range(rank)]


def by_elements(*inputs: Any, **attrs: Any) -> Tiling:
    """For outputs that follow from the broadcast inputs' elements at their place."""
    given = [x for one in inputs for x in (one if isinstance(one, list) else [one])]
    shape = broadcast(*(x.shape for x in given if x is not None))
    labels = numbered(len(shape))
    return Tiling([labels] * len(inputs), [labels], math.prod(shape))


def along_axis(*inputs: Array | None, axis: Any, keepdims: bool = True, **attrs: Any) -> Tiling:
    """For an operator on the rows that lie along `axis`, which it keeps unless told otherwise."""
    shape = broadcast(*(x.shape for x in inputs if x is not None))
    axes = axes_of(axis, len(shape))
    labels = numbered(len(shape), but=axes)
    result = labels if keepdims else [label for label in labels if label]
    return Tiling([labels] * len(inputs), [result], math.prod(shape))


def totals(x: Array, *, axis: Any, keepdims: bool, **attrs: Any) -> Tiling:
    """For a sum, which can be cut along its own axes too."""
    return replace(along_axis(x, axis=axis, keepdims=keepdims), inputs=[numbered(x.ndim)])


def averaged(tiling: Tiling, *shapes: tuple[int, ...]) -> Tiling:
    """For the mean of what has the first input's labels and the shape of these broadcast."""
    sizes = dict(zip(reversed(tiling.inputs[0]), reversed(broadcast(*shapes)), strict=False))

    def adjust(part: Part, spans: Spans) -> Part:
        cut = [label for label in spans if label not in tiling.outputs[0]]
        shares = (Fraction(spans[a].stop - spans[a].start, sizes[a]) for a in cut)
        return replace(part, scale=math.prod(shares, start=Fraction(1)))

    return replace(tiling, adjust=adjust)


def by_matrices(*inputs: Array, ranks: Sequence[int] = (2,), **attrs: Any) -> Tiling | None:
    """For stacks of matrices, whose outputs have `ranks` axes for each."""
    if min(x.ndim for x in inputs) < 2:
        return None
    batch = numbered(max(x.ndim for x in inputs) - 2)
    outputs = [[*batch, *[None] * rank] for rank in ranks]
    return Tiling([[*batch, None, None]] * len(inputs), outputs)


def of_gradient(
    forward: Tiler, differentiable: Sequence[int], grad: Array, *inputs: Any, **attrs: Any
) -> Tiling | None:
    """grad is cut as the output is, and each gradient as its input is."""
    tiling = forward(*inputs, **attrs)
    if tiling is None:
        return None

    def kept(labels: Labels) -> Labels:
        return [None if label in tiling.overlapping else label for label in labels]

    given = [kept(tiling.of_input(number)) for number in range(len(inputs))]

    def of_input(number: int) -> Labels:
        """Along an axis that was broadcast, its parts add up."""
        pairs = zip(reversed(given[number]), reversed(inputs[number].shape), strict=False)
        return [label if size > 1 else None for label, size in pairs][::-1]

    def adjust(part: Part, spans: Spans) -> Part:
        assert tiling.adjust
        adjusted = tiling.adjust(replace(part, inputs=part.inputs[1:]), spans)
        return replace(adjusted, inputs=(part.inputs[0], *adjusted.inputs))

    return Tiling(
        [kept(tiling.outputs[0]), *given],
        [of_input(n) for n in differentiable if inputs[n] is not None],
        2 * max(tiling.elements, np.size(inputs[0])),
        {label: n for label, n in tiling.lengths.items() if label not in tiling.overlapping},
        tiling.adjust and adjust,
        beside=tiling.beside,
    )
