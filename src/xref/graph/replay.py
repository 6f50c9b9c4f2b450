"""Evaluates a graph in the current arithmetic: whole if it is small, and else tile by tile."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial, reduce
from threading import RLock
from typing import Any, TypeAlias

import numpy as np

from xref.base.arrays import Array
from xref.base.graph import Graph, Symbol
from xref.graph.correlation import with_variance_of
from xref.graph.plan import Plan, Tile
from xref.graph.results import Result, assembled
from xref.graph.steps import NodeStep
from xref.numerics.arithmetic import Arithmetic, current
from xref.numerics.totals import Total, scaled
from xref.numerics.value import Value, check_size
from xref.oracle import parallel, tiles
from xref.oracle.tiles import Region, shape_of, whole, within
from xref.spec import require

_Grid: TypeAlias = Sequence[tuple[Region, list[Tile]]]

# Each of many mistakes is tried, so none is offered where that takes steps of more elements in all.
_MOST_MISTAKEN = 1 << 20
_COST_OF_A_STEP = 1 << 14  # in elements
_BYTES_HELD = 24  # for each element: its value, its bound and its variance
_EVALUATIONS_KEPT = 4
_MOST_SPARE = 1 << 24  # elements that are held in case another output needs them


def in_one_piece(graph: Graph, steps: Sequence[NodeStep], inputs: Sequence[Array]) -> list[Result]:
    arrays = dict(zip(graph.inputs.values(), inputs, strict=True))
    uses = Counter([*graph.outputs, *(x for step in steps for x in step.operands)])
    held: dict[Symbol, Result] = {}

    def taken(x: Symbol) -> Result:
        uses[x] -= 1
        if x not in held:
            held[x] = Result.of_input(arrays[x])
        return held[x] if uses[x] else held.pop(x)

    work = sum(math.prod(x.shape) + _COST_OF_A_STEP for step in steps for x in step.node.outputs)
    with _for_work(work).active():
        for step in steps:
            results = step.run([*map(taken, step.operands)], step.attrs)
            for x, result in zip(step.node.outputs, results, strict=True):
                require(not current().mistake or result.value.shape == x.shape, "another shape")
                held[x] = result
    return [*map(taken, graph.outputs)]


def _for_work(elements: float) -> Arithmetic:
    mistake = current().mistake
    only_asks = mistake is not None and not mistake.sentence
    return (
        replace(current(), mistake=None) if only_asks and elements > _MOST_MISTAKEN else current()
    )


@dataclass
class _Shared:
    """The tensors that tiles need whole, for one way of evaluating some inputs."""

    inputs: Mapping[Symbol, Array]
    tensors: dict[Symbol, Result] = field(default_factory=dict)
    needs_mpfr: list[Array] = field(default_factory=list)
    spare: int = 0  # elements


class Replay:
    """Keeps what the tiles of one problem share, and `for_all` its outputs what those may."""

    def __init__(self, graph: Graph, plan: Plan, *, for_all: bool = False) -> None:
        self._graph, self.plan, self._for_all = graph, plan, for_all
        self._kept: dict[Hashable, _Shared] = {}
        self._lock = RLock()

    def region(self, result: Symbol, region: Region, inputs: Sequence[Array]) -> Result:
        if result not in self.plan.places:
            return Result.of_input(inputs[[*self._graph.inputs.values()].index(result)][region])
        with self._lock:
            shared = self._shared(inputs)
            grid = self._grid(result, region, is_shared=self._for_all)
            self._work_out(_shared_by(grid), shared)
        for mask in shared.needs_mpfr:
            current().redo_in_mpfr(mask)
        return self._assembled(result, region, grid, shared)

    def _shared(self, inputs: Sequence[Array]) -> _Shared:
        arithmetic = current()
        model = arithmetic.model
        ways = arithmetic.tier, arithmetic.precision, arithmetic.flushes_subnormals
        # Each tile has views of its own. Their memory is held, so no other array can lie there.
        places = ((x.ctypes.data, x.shape, x.strides, x.dtype) for x in inputs)
        key = (*ways, model.steps, model.precision, *places)
        by_symbol = dict(zip(self._graph.inputs.values(), inputs, strict=True))
        self._kept[key] = self._kept.pop(key, _Shared(by_symbol))
        while len(self._kept) > _EVALUATIONS_KEPT:
            del self._kept[next(iter(self._kept))]
        return self._kept[key]

    def _grid(self, result: Symbol, region: Region, *, is_shared: bool) -> _Grid:
        budget = tiles.TILE // (tiles.OF_OBJECTS if current().model.in_mpfr else 1)
        return self.plan.grid(result, region, budget, budget if is_shared else 0)

    def _work_out(self, wanted: set[Symbol], shared: _Shared) -> None:
        """Each tensor on the way to those is let go after its last use."""
        grids: dict[Symbol, _Grid] = {}
        pending = [*wanted]
        while pending:
            if (x := pending.pop()) not in grids and x not in shared.tensors:
                grids[x] = self._grid(x, whole(x.shape), is_shared=True)
                pending += _shared_by(grids[x])
        uses = Counter(x for grid in grids.values() for x in _shared_by(grid))
        # They serve every later tile. Their worst case costs as much again, and only MPFR needs it.
        model = current().model
        model = replace(model, tracks_bound=model.in_mpfr, tracks_variance=True)
        flags = None if model.in_mpfr else shared.needs_mpfr
        with replace(current(), model=model, mistake=None, needs_mpfr=flags).active():
            for x in self.plan.in_order(grids):
                check_size(x.shape, each=_BYTES_HELD)
                shared.tensors[x] = self._assembled(x, whole(x.shape), grids[x], shared)
                for used in _shared_by(grids[x]):
                    uses[used] -= 1
                    if not uses[used] and used in grids and used not in wanted:
                        self._let_go(used, shared)

    def _let_go(self, x: Symbol, shared: _Shared) -> None:
        size = math.prod(x.shape)
        if self._for_all and size <= _MOST_SPARE // 16 and shared.spare + size <= _MOST_SPARE:
            shared.spare += size
        else:
            del shared.tensors[x]

    def _assembled(
        self,
        result: Symbol,
        region: Region,
        grid: _Grid,
        shared: _Shared,
    ) -> Result:
        arithmetic = _for_work(
            sum(tile.work + len(tile.cuts) * _COST_OF_A_STEP for _, parts in grid for tile in parts)
        )

        def run(inner: Region, tile: Tile) -> Result:
            with replace(arithmetic).active():
                return _of_tile(result, inner, tile, shared)

        def summed(job: tuple[Region, list[Tile]]) -> tuple[Region, Result]:
            inner, parts = job
            step = parts[0].cuts[-1][0].step
            with arithmetic.in_dtype(
                step.precision.dtype if step.precision else "float64"
            ).active():
                return within(inner, region), _total(parallel.each(partial(run, inner), parts))

        pieces = parallel.each(summed, grid)
        return next(pieces)[1] if len(grid) == 1 else assembled(shape_of(region), pieces)


def _shared_by(grid: _Grid) -> set[Symbol]:
    return {x for _, parts in grid for tile in parts for x in tile.shared}


def _of_tile(result: Symbol, region: Region, tile: Tile, shared: _Shared) -> Result:
    held: dict[Symbol, tuple[Region, Result]] = {}
    uses = Counter(x for cutting, _ in tile.cuts for x in cutting.step.operands)

    def taken(x: Symbol, wanted: Region) -> Result:
        uses[x] -= 1
        if x in tile.shared:
            return shared.tensors[x][wanted].as_tracked()
        if x not in held or (x in shared.inputs and held[x][0] != wanted):
            held[x] = wanted, Result.of_input(np.asarray(shared.inputs[x][wanted]))
        covered, found = held[x] if uses[x] > 0 else held.pop(x)
        return found[within(wanted, covered)]

    for cutting, cut in tile.cuts:
        step, (attrs, scale) = cutting.step, cutting.adjusted(cut)
        results = step.run([*map(taken, step.operands, cut.operands)], attrs)
        for x, found in zip(step.node.outputs, results, strict=True):
            if x in cut.results:
                require(found.value.shape == shape_of(cut.results[x]), "it has another shape")
                held[x] = cut.results[x], _scaled(found, scale, step)
    return taken(result, region)


def _scaled(result: Result, scale: Fraction, step: NodeStep) -> Result:
    if scale == 1 or not (isinstance(result.value, Value) and step.precision):
        return result
    with current().in_dtype(step.precision.dtype).active():
        common = {number: error * float(scale) for number, error in result.common.items()}
        return replace(result, value=scaled(result.value, scale), common=common)


def _total(parts: Iterable[Result]) -> Result:
    remaining = iter(parts)
    first, total = next(remaining), None
    for part in remaining:
        assert isinstance(first.value, Value) and isinstance(part.value, Value)
        total = total or Total(first.value)
        total.add(part.value)
        masks = (
            [x for x in pair if x is not None]
            for pair in ((first.open, part.open), (first.customary, part.customary))
        )
        open_, customary = (reduce(np.logical_or, found) if found else None for found in masks)
        numbers = {*first.common, *part.common}
        common: Any = {n: first.common.get(n, 0.0) + part.common.get(n, 0.0) for n in numbers}
        first = Result(first.value, None, open_, customary, common)
    if total is None:
        return first
    return with_variance_of(first.common, replace(first, value=total.value(1, 0.0)))
