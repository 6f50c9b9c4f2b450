"""Which parts of which nodes a region of a large graph's result needs, and how it is best cut.

A tile is worked out through all the nodes before it, back to the tensors that it needs whole. Each
of those is worked out once, in tiles of its own.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TypeAlias

from xref.base.arrays import Array
from xref.base.graph import Graph, Symbol
from xref.graph.regions import Cut, Cutting, around
from xref.graph.steps import NodeStep
from xref.oracle.tiles import Region, shape_of, whole
from xref.spec.tiling import Spans

# A tile's size along each axis of the result, and along each label that the result is summed over.
Extents: TypeAlias = Mapping[int | str, int]

# An operand that is only read, as a weight is, may be this much larger than a step.
_READ = 16
# Their results' shapes depend on the data, so nothing is known of a region beforehand.
_SHAPED_BY_DATA = ("nonzero", "argwhere", "masked_select", "bincount", "unique")


@dataclass
class Tile:
    cuts: list[tuple[Cutting, Cut]] = field(default_factory=list)  # in the order of the graph
    shared: set[Symbol] = field(default_factory=set)  # the tensors that it needs whole

    @property
    def peak(self) -> float:
        return max((_peak(cut) for _, cut in self.cuts), default=0)

    @property
    def work(self) -> float:
        return sum(cut.elements + _read(cut) for _, cut in self.cuts)


class Plan:
    def __init__(self, graph: Graph, steps: Sequence[NodeStep], inputs: Sequence[Array]) -> None:
        known = dict(zip(graph.inputs.values(), inputs, strict=True))
        for node in graph.nodes:
            if node.op == "reshape" and (source := next(node.operands())) in known:
                known[node.outputs[0]] = known[source].reshape(node.outputs[0].shape)
        self._cuttings = [Cutting(step, known) for step in steps]
        self.places = {x: n for n, step in enumerate(steps) for x in step.node.outputs}
        self._wholes = [
            c.cut({x: whole(x.shape) for x in c.step.node.outputs}) for c in self._cuttings
        ]
        self.peak = max(map(_peak, self._wholes), default=0)
        self._extents: dict[tuple[Symbol, tuple[int, ...], int, int], Extents] = {}
        self._work_before: dict[Symbol, float] = {}

    @staticmethod
    def is_possible(graph: Graph, inputs: Sequence[Array]) -> bool:
        is_as_traced = [x.shape for x in graph.inputs.values()] == [x.shape for x in inputs]
        return is_as_traced and not any(n.op.startswith(_SHAPED_BY_DATA) for n in graph.nodes)

    def tile(self, result: Symbol, region: Region, part: Spans, least: float = 0) -> Tile:
        """It reaches back through no step of `least` elements or fewer, which is cheap to hold."""
        tile, wanted = Tile(), {result: region}
        while wanted:
            place = max(map(self.places.__getitem__, wanted))
            cutting = self._cuttings[place]
            own = {x: wanted.pop(x) for x in cutting.step.node.outputs if x in wanted}
            cut = cutting.cut(own, None if tile.cuts else part)
            is_all = all(cut.results[x] == whole(x.shape) for x in own)
            if tile.cuts and (is_all or _peak(self._wholes[place]) <= least):
                tile.shared.update(own)
                continue
            tile.cuts.append((cutting, cut))
            for x, needed in zip(cutting.step.operands, cut.operands, strict=True):
                if x in self.places:
                    wanted[x] = around(wanted.get(x, needed), needed)
        tile.cuts.reverse()
        return tile

    def grid(
        self, result: Symbol, region: Region, budget: int, least: int
    ) -> list[tuple[Region, list[Tile]]]:
        """The tiles of a region, each with the parts that it is the sum of."""
        extents = self.extents(result, shape_of(region), budget, least)
        summed = {a: n for a, n in self._summed(result).items() if extents[a] < n}
        terms = [_spans(slice(0, length), extents[label]) for label, length in summed.items()]
        parts: list[Spans] = [dict(zip(summed, spans, strict=True)) for spans in product(*terms)]
        tiles = product(*(_spans(span, extents[axis]) for axis, span in enumerate(region)))
        return [(at, [self.tile(result, at, part, least) for part in parts]) for at in tiles]

    def extents(
        self, result: Symbol, shape: tuple[int, ...], budget: int, least: int = 0
    ) -> Extents:
        """Each halving is the one that leaves the least work, of those that shrink the tile."""
        if (key := (result, shape, budget, least)) in self._extents:
            return self._extents[key]
        lengths: Extents = dict([*enumerate(shape), *self._summed(result).items()])
        extents = dict(lengths)

        def work(sizes: Extents, tile: Tile) -> float:
            count = math.prod(-(-lengths[name] // size) for name, size in sizes.items())
            # A whole tensor takes memory too, and no mistake is tried in it.
            return count * tile.work + 2 * sum(map(self._work_of, tile.shared))

        peak = self.peak_in(result, extents, least) if math.prod(shape) else 0
        while peak > budget:
            halved = [
                {**extents, name: -(-size // 2)} for name, size in extents.items() if size > 1
            ]
            tiles = [(sizes, self._first_tile(result, sizes, least)) for sizes in halved]
            if not (smaller := [pair for pair in tiles if pair[1].peak < peak]):
                break
            extents, tile = min(smaller, key=lambda pair: round(math.log(work(*pair)), 2))
            peak = tile.peak
        self._extents[key] = extents
        return extents

    def peak_in(self, result: Symbol, extents: Extents, least: int = 0) -> float:
        """That of the first tile. If nothing is cut, what comes before counts too."""
        tile = self._first_tile(result, extents, least)
        is_whole = not least and all(
            extents.get(n, size) == size for n, size in enumerate(result.shape)
        )
        return max(tile.peak, self.peak if is_whole else 0)

    def _first_tile(self, result: Symbol, extents: Extents, least: int) -> Tile:
        region = tuple(slice(0, extents.get(axis, size)) for axis, size in enumerate(result.shape))
        summed = self._summed(result).items()
        part = {a: slice(0, extents[a]) for a, length in summed if extents.get(a, length) < length}
        return self.tile(result, region, part, least)

    def _summed(self, result: Symbol) -> Mapping[str, int]:
        return self._cuttings[self.places[result]].summed(result)

    def _work_of(self, result: Symbol) -> float:
        """Of a whole tensor, as far as it lies along the longest way to it."""
        for x, place in self.places.items() if not self._work_before else ():
            cut, operands = self._wholes[place], self._cuttings[place].step.operands
            before = max((self._work_before.get(operand, 0) for operand in operands), default=0)
            self._work_before[x] = before + cut.elements + _read(cut)
        return self._work_before[result]

    def in_order(self, tensors: Collection[Symbol]) -> list[Symbol]:
        return sorted(tensors, key=self.places.__getitem__)


def _spans(span: slice, extent: int) -> Iterator[slice]:
    starts = range(span.start, span.stop, extent) if extent else [0]
    return (slice(start, min(start + extent, span.stop)) for start in starts)


def _read(cut: Cut) -> int:
    return sum(math.prod(shape_of(region)) for region in cut.operands)


def _peak(cut: Cut) -> float:
    return max(cut.elements, _read(cut) / _READ)
