"""Cuts a problem into tiles of a size that is quick to work on."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product, repeat
from typing import TypeAlias

import numpy as np

from xref.base.arrays import Array
from xref.errors import Invalid
from xref.spec.problem import Problem
from xref.spec.tiling import Labels, Part, PerTensor, Spans, Tiling

Region: TypeAlias = tuple[slice, ...]
Extents: TypeAlias = Mapping[str, int]

# The elements of a tile's largest step. An operand that many tiles share may be this much larger.
TILE, _SHARED = 1 << 18, 16
OF_OBJECTS = 16  # a tile is this much smaller where each element is a Python object
# Reading fewer neighbouring elements than this is no quicker.
_CACHE_LINE = 32


@dataclass(frozen=True)
class Cutter:
    problem: Problem
    tiling: Tiling
    lengths: Mapping[str, int]  # of the labels that can be cut

    @classmethod
    def of(cls, problem: Problem) -> "Cutter | None":
        """None also for shapes that make no sense, about which the formula will say more."""
        try:
            tiling = problem.op.tiling and problem.op.tiling(*problem.inputs, **problem.attrs)
        except (Invalid, IndexError, ValueError, ZeroDivisionError):
            return None
        if not tiling:
            return None
        sizes: dict[str, set[int]] = {label: set() for label in tiling.outputs[0] if label}
        for array, labels in labelled_operands(problem, tiling):
            for axis, label in labelled(labels, array.ndim):
                sizes.setdefault(label, set()).add(array.shape[axis])
        lengths = {}
        for label, seen in sizes.items():
            length = tiling.lengths.get(label, max(seen, default=0))
            if label in tiling.overlapping:
                fits = True
            elif label in tiling.lengths:
                fits = length > 0 and all(size == 1 or size % length == 0 for size in seen)
            else:
                fits = seen <= {1, length}
            if not fits or 0 in seen:
                return None
            if length > 1:
                lengths[label] = length
        return cls(problem, tiling, lengths)

    def extents(self, budget: int) -> Extents:
        """How much of each label a tile takes. Each halving is the one that reads least twice."""
        if self.tiling.extents:
            return self.tiling.extents(budget)
        extents = dict(self.lengths)
        operands = list(labelled_operands(self.problem, self.tiling))
        kept = self.tiling.outputs[0]

        def cost(label: str) -> tuple[float, bool]:
            halved = {**extents, label: -(-extents[label] // 2)}
            read = sum(self._size(*operand, halved, _CACHE_LINE) for operand in operands)
            written = math.prod(halved.get(name or "", 1) for name in kept)
            return round(math.log((read + written) / self._share(halved)), 3), label not in kept

        while True:
            large = [o for o in operands if self._size(*o, extents) > budget * _SHARED]
            cuts = {name for x, labels in large for _, name in labelled(labels, x.ndim)}
            if not any(extents.get(name, 1) > 1 for name in cuts):
                cuts = (
                    set(extents) - set(self.tiling.beside)
                    if self.steps(extents) > budget
                    else set()
                )
            if not (choices := [name for name in extents if name in cuts and extents[name] > 1]):
                return extents
            label = min(choices, key=cost)
            extents[label] = -(-extents[label] // 2)

    def steps(self, extents: Extents) -> float:
        """The elements of a tile's largest step."""
        if self.tiling.steps:
            return self.tiling.steps(extents)
        whole = self.tiling.elements or max(array.size for _, array in self.problem.tensors())
        return whole * self._share(
            {a: n for a, n in extents.items() if a not in self.tiling.beside}
        )

    def _share(self, extents: Extents) -> float:
        return math.prod(extent / self.lengths[label] for label, extent in extents.items())

    def _size(self, array: Array, labels: Labels, extents: Extents, least: int = 1) -> float:
        shape: list[float] = [*array.shape]
        for axis, label in labelled(labels, array.ndim):
            if label in extents and shape[axis] > 1:
                shape[axis] *= extents[label] / self.lengths[label]
        if shape:
            shape[-1] = max(shape[-1], min(least, array.shape[-1]))
        return math.prod(shape)

    def grid(self, extents: Extents) -> list[Spans]:
        """The spans of all tiles along these labels."""
        cuts = {
            label: [slice(n, min(n + extent, length)) for n in range(0, length, extent)]
            for label, extent in extents.items()
            if extent < (length := self.lengths[label])
        }
        return [dict(zip(cuts, spans, strict=True)) for spans in product(*cuts.values())]

    def cut(self, spans: Spans) -> tuple[Problem, Fraction]:
        """The problem of these spans, and the factor that its outputs are scaled by."""
        generic = {a: span for a, span in spans.items() if a not in self.tiling.overlapping}

        def taken(given: object, labels: Labels) -> object:
            if isinstance(given, list):
                return list(map(taken, given, _for_each(labels)))
            if isinstance(given, np.ndarray) and given.ndim:
                return given[self.region(generic, labels, given.shape)]
            return given

        inputs = (taken(x, self.tiling.of_input(n)) for n, x in enumerate(self.problem.inputs))
        part = Part(tuple(inputs), self.problem.attrs)
        if self.tiling.adjust and spans:
            part = self.tiling.adjust(part, spans)
        return replace(self.problem, inputs=part.inputs, attrs=part.attrs), part.scale

    def region(self, spans: Spans, labels: Labels, shape: tuple[int, ...]) -> Region:
        """What the spans take of a tensor."""
        region = [slice(0, size) for size in shape]
        for axis, label in labelled(labels, len(shape)):
            if label in spans and shape[axis] > 1:
                each = shape[axis] // self.lengths[label]
                region[axis] = slice(spans[label].start * each, spans[label].stop * each)
        return tuple(region)

    def spans(self, region: Region, labels: Labels, shape: tuple[int, ...]) -> Spans:
        """The inverse of `region`."""
        spans = {}
        for axis, label in labelled(labels, len(shape)):
            if label in self.lengths and region[axis] != slice(0, shape[axis]):
                each = shape[axis] // self.lengths[label]
                spans[label] = slice(region[axis].start // each, region[axis].stop // each)
        return spans

    def least(self) -> Spans:
        """The least tile that is invalid if the problem's shapes are."""
        stretched = {
            label
            for array, labels in labelled_operands(self.problem, self.tiling)
            for axis, label in labelled(labels, array.ndim)
            if array.shape[axis] == 1
        }
        return {label: slice(0, 1 + (label in stretched)) for label in self.lengths}

    def reach(self, masks: list[Array], number: int, shape: tuple[int, ...]) -> Array:
        """The elements of an output that lie in one tile, however small, with a marked input."""
        places = {a: axis for axis, a in labelled(self.tiling.of_output(number), len(shape))}
        reached = np.zeros(shape, bool)
        for mask, (_, labels) in zip(
            masks, labelled_operands(self.problem, self.tiling), strict=True
        ):
            axes = {
                axis: places[label]
                for axis, label in labelled(labels, mask.ndim)
                if label in places and label not in self.tiling.lengths
                if mask.shape[axis] == shape[places[label]]
            }
            rest = tuple(axis for axis in range(mask.ndim) if axis not in axes)
            marked = np.transpose(mask.any(rest), np.argsort(list(axes.values())))
            reached |= marked.reshape([n if a in axes.values() else 1 for a, n in enumerate(shape)])
        return reached


def labelled(labels: Labels, rank: int) -> Iterator[tuple[int, str]]:
    """Each labelled axis of a tensor of this rank."""
    pairs = enumerate(labels, rank - len(labels))
    return ((axis, label) for axis, label in pairs if label and axis >= 0)


def whole(shape: tuple[int, ...]) -> Region:
    return tuple(slice(0, size) for size in shape)


def labelled_operands(problem: Problem, tiling: Tiling) -> Iterator[tuple[Array, Labels]]:
    for number, given in enumerate(problem.inputs):
        own = tiling.of_input(number)
        if isinstance(given, list):
            yield from zip(given, _for_each(own), strict=False)
        elif given is not None:
            yield given, own


def _for_each(labels: Labels) -> Iterable[Labels]:
    return labels if isinstance(labels, PerTensor) else repeat(labels)


def holds(region: Region, index: tuple[int, ...]) -> bool:
    return all(part.start <= n < part.stop for part, n in zip(region, index, strict=True))


def within(region: Region, outer: Region) -> Region:
    """A region, counted from the start of one that holds it."""
    pairs = zip(region, outer, strict=True)
    return tuple(slice(part.start - of.start, part.stop - of.start) for part, of in pairs)


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)
