"""What a node needs of its operands to give one region of its results."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from xref.base.arrays import Array, numpy_dtype
from xref.base.graph import Symbol
from xref.graph.steps import NodeStep
from xref.oracle.tiles import Cutter, Region, labelled, labelled_operands, shape_of, whole
from xref.spec.operator import Attrs
from xref.spec.problem import Problem
from xref.spec.tiling import Part, Spans


@dataclass(frozen=True)
class Cut:
    """Part of a node's work."""

    operands: Sequence[Region]
    results: Mapping[Symbol, Region]  # each holds the region that was asked for
    elements: float  # of its largest step
    spans: Spans = field(default_factory=dict)


class Cutting:
    """The ways to cut one node. Its operator's tiling tells, unless its attributes hold a shape."""

    def __init__(self, step: NodeStep, known: Mapping[Symbol, Array]) -> None:
        self.step, self._outputs = step, step.node.outputs
        self._largest = max(math.prod(x.shape) for x in (*step.operands, *self._outputs))
        stand_ins = [
            known[x] if x in known else np.broadcast_to(np.zeros((), numpy_dtype(x.dtype)), x.shape)
            for x in step.operands
        ]
        self._problem = Problem(step.op, tuple(step.nested(stand_ins)), step.attrs)
        self._cutter = Cutter.of(self._problem) if self._largest else None
        # A mean over parts may divide by a count that it reads from the indices and their weights.
        has_indices = not all(parameter.role.is_data for parameter in step.parameters)
        self._may_add_up = not has_indices or all(x in known for x in step.operands[1:])

    def summed(self, result: Symbol) -> Mapping[str, int]:
        """The labels over whose parts a result is a sum, and their lengths."""
        if not (self._cutter and self._may_add_up) or self.step.node.op == "reshape":
            return {}
        tiling = self._cutter.tiling
        kept = {*tiling.of_output(self._outputs.index(result)), *tiling.overlapping}
        lengths = self._cutter.lengths
        return {a: n for a, n in lengths.items() if a not in kept and self.step.precision}

    def cut(self, wanted: Mapping[Symbol, Region], part: Spans | None = None) -> Cut:
        """`part` takes only some of the terms of the `summed` labels."""
        step, (result, region) = self.step, next(iter(wanted.items()))
        if self._largest and step.node.op in ("reshape", "broadcast_to", "full"):
            taken = [region] * len(step.operands)
            if step.node.op == "reshape":
                taken[0], region = _of_reshape(step.operands[0].shape, result.shape, region)
            elif step.node.op == "broadcast_to":
                pairs = zip(step.operands[0].shape[::-1], region[::-1], strict=False)
                taken[0] = tuple(slice(0, 1) if size == 1 else span for size, span in pairs)[::-1]
            return Cut(taken, {result: region}, math.prod(shape_of(region)))
        if not (cutter := self._cutter):
            operands = [whole(x.shape) for x in step.operands]
            return Cut(operands, {x: whole(x.shape) for x in wanted}, self._largest)
        first, *others = (dict(self._spans(x, region)) for x, region in wanted.items())
        spans = {
            label: _around([span, *(other[label] for other in others)])
            for label, span in first.items()
            if all(label in other for other in others)
        } | dict(part or {})
        operands = [
            cutter.region(spans, labels, array.shape)
            for array, labels in labelled_operands(self._problem, cutter.tiling)
        ]
        results = {x: cutter.region(spans, self._labels(x), x.shape) for x in wanted}
        elements = cutter.steps({label: span.stop - span.start for label, span in spans.items()})
        return Cut(operands, results, max(elements, *map(_size, results.values())), spans)

    def adjusted(self, cut: Cut) -> tuple[Attrs, Fraction]:
        """The attributes of that part, and the factor that its results are scaled by."""
        step, (result, region) = self.step, next(iter(cut.results.items()))
        if step.node.op in ("reshape", "broadcast_to", "full") and region != whole(result.shape):
            return {**step.attrs, "shape": [*shape_of(region)]}, Fraction(1)
        if not (cut.spans and self._cutter and self._cutter.tiling.adjust):
            return step.attrs, Fraction(1)
        part = self._cutter.tiling.adjust(Part(self._problem.inputs, step.attrs), cut.spans)
        return part.attrs, part.scale

    def _labels(self, result: Symbol) -> Any:
        assert self._cutter
        return self._cutter.tiling.of_output(self._outputs.index(result))

    def _spans(self, result: Symbol, region: Region) -> Iterator[tuple[str, slice]]:
        assert self._cutter
        for axis, label in labelled(self._labels(result), len(region)):
            length = self._cutter.lengths.get(label)
            if length and label not in self._cutter.tiling.overlapping and result.shape[axis] > 1:
                each = result.shape[axis] // length
                span = slice(region[axis].start // each, -(-region[axis].stop // each))
                if span != slice(0, length):
                    yield label, span


def around(first: Region, second: Region) -> Region:
    return tuple(map(_around, zip(first, second, strict=True)))


def _around(spans: Sequence[slice]) -> slice:
    return slice(min(span.start for span in spans), max(span.stop for span in spans))


def _size(region: Region) -> int:
    return math.prod(shape_of(region))


def _of_reshape(
    source: tuple[int, ...], target: tuple[int, ...], region: Region
) -> tuple[Region, Region]:
    """The least regions of both shapes that hold the same elements, and so all of `region`."""
    taken: list[slice] = []
    given: list[slice] = []
    for before, after in _runs(source, target):
        wanted = region[len(given) : len(given) + len(after)]
        span = _flat(wanted, after)
        while (
            wider := _flat(_holding(_flat(_holding(span, after), after), before), before)
        ) != span:
            span = wider
        taken += _holding(span, before)
        given += _holding(span, after)
    return tuple(taken), tuple(given)


def _runs(source: Sequence[int], target: Sequence[int]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes of the two shapes that have the same number of elements."""
    left, right = [*source], [*target]
    while left and right:
        before, after = [left.pop(0)], [right.pop(0)]
        while math.prod(before) != math.prod(after):
            if math.prod(before) < math.prod(after):
                before.append(left.pop(0))
            else:
                after.append(right.pop(0))
        yield before, after
    yield left, right


def _flat(region: Sequence[slice], shape: Sequence[int]) -> slice:
    """From its first element to its last, in row-major order."""
    first = last = 0
    for span, size in zip(region, shape, strict=True):
        first, last = first * size + span.start, last * size + span.stop - 1
    return slice(first, last + 1)


def _holding(span: slice, shape: Sequence[int]) -> list[slice]:
    """The least region that holds these positions and has no gaps in row-major order."""
    region, first, last = [], span.start, span.stop - 1
    for axis in range(len(shape)):
        inner = math.prod(shape[axis + 1 :])
        region.append(slice(first // inner, last // inner + 1))
        if first // inner != last // inner:
            return [*region, *whole(tuple(shape[axis + 1 :]))]
        first, last = first % inner, last % inner
    return region
