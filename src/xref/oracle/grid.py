"""Which regions the outputs of a problem are worked out in. Nothing here runs a formula."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xref.oracle.tiles import Cutter, Extents, Region, labelled, whole
from xref.spec.problem import Problem
from xref.spec.tiling import Labels, Spans


class Grid:
    """The tiles of a problem, in whose steps there are about `budget` elements."""

    def __init__(self, problem: Problem, budget: int) -> None:
        self.problem = problem
        self.size = sum(array.size for _, array in problem.tensors())
        self._extents_for: dict[int, Extents | None] = {}
        # Along the labels that are cut.
        self.extents: Extents = {
            label: extent
            for label, extent in (self.extents_for(budget) or {}).items()
            if extent < self.cutter.lengths[label]
        }

    @cached_property
    def _cutter(self) -> Cutter | None:
        return Cutter.of(self.problem)

    @property
    def can_be_cut(self) -> bool:
        return self._cutter is not None

    @property
    def cutter(self) -> Cutter:
        assert self._cutter
        return self._cutter

    def extents_for(self, budget: int) -> Extents | None:
        """None if the problem is too small to be cut, or cannot be."""
        if budget not in self._extents_for:
            is_cut = self.size**2 > budget and self.can_be_cut
            self._extents_for[budget] = self.cutter.extents(budget) if is_cut else None
        return self._extents_for[budget]


@dataclass(frozen=True)
class OutputGrid:
    """What those tiles are in one output."""

    grid: Grid
    number: int
    shape: tuple[int, ...]

    @cached_property
    def labels(self) -> Labels:
        return self.grid.cutter.tiling.of_output(self.number) if self.grid.can_be_cut else ()

    @cached_property
    def regions(self) -> list[Region]:
        if not self.grid.extents:
            return [whole(self.shape)]
        own = {label: n for label, n in self.grid.extents.items() if label in self.labels}
        return [self.region(spans) for spans in self.grid.cutter.grid(own)]

    def region(self, spans: Spans) -> Region:
        return self.grid.cutter.region(spans, self.labels, self.shape)

    def spans(self, region: Region) -> Spans:
        return self.grid.cutter.spans(region, self.labels, self.shape)

    def around(
        self, index: Sequence[int], budget: int, inside: Region | None = None
    ) -> tuple[Region, float]:
        """A cheap region that holds one element, and the elements of its largest step."""
        if (extents := self.grid.extents_for(budget)) is None:
            return inside or whole(self.shape), self.grid.size
        cutter, outer, spans = self.grid.cutter, self.spans(inside or whole(self.shape)), {}
        for axis, label in labelled(self.labels, len(self.shape)):
            if extent := extents.get(label):
                length = cutter.lengths[label]
                of = outer.get(label, slice(0, length))
                start = index[axis] * length // self.shape[axis] - extent // 2
                start = max(min(start, of.stop - extent), of.start)
                spans[label] = slice(start, min(start + extent, of.stop))
        work = cutter.steps({label: span.stop - span.start for label, span in spans.items()})
        return self.region(spans), work
