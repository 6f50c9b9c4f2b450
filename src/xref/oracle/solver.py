"""`Solver`: the exact answer to one problem under some options, for any region of any output."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.errors import Invalid, XrefError
from xref.numerics.error_model import Steps
from xref.numerics.value import check_size
from xref.oracle import parallel, tiles
from xref.oracle.evaluate import (
    BOTH,
    NEITHER,
    EvalOptions,
    Tracks,
    evaluate,
    evaluate_parts,
    starts_in_mpfr,
)
from xref.oracle.grid import Grid, OutputGrid
from xref.oracle.memory import Memory
from xref.oracle.piece import Piece, Stored, elements_of, piece_of
from xref.oracle.tiles import Region, labelled, whole
from xref.spec.accuracy import for_dtype
from xref.spec.checks import broadcast, require
from xref.spec.problem import Problem
from xref.spec.tiling import Spans

_ELEMENTWISE = 4  # a tile is this much smaller where each element takes many steps


class Solver:
    def __init__(
        self, problem: Problem, working: str, options: EvalOptions, memory: Memory
    ) -> None:
        """Raises `Invalid` for wrong shapes, and for wrong values unless the problem is tiled."""
        self.problem, self.working, self.options, self.memory = problem, working, options, memory
        self.key = (
            problem.op,
            working,
            options,
            repr(problem.attrs),
            problem.out_dtype,
        )  # in the memory
        self.rule = for_dtype(problem.op.accuracy, working)
        _check_broadcast(problem)
        self.grid = Grid(problem, _budget(problem, working))
        self.is_tiled = bool(self.grid.extents)
        # Each output in the least tile, or whole if there are no tiles. That tells its dtype.
        self.first = self._least_tile() if self.is_tiled else self._stored({}, None, BOTH)
        self.outputs = [OutputGrid(self.grid, n, self._shape(n)) for n in range(len(self.first))]
        self._reads_errors = self.is_tiled and any(one.trace.reads_errors for one in self.first)

    def _least_tile(self) -> list[Stored]:
        try:
            with parallel.blas_in_one_thread():
                return self._stored(self.grid.cutter.least(), None, NEITHER)
        except Invalid as invalid:
            raise self._in_full(invalid) from None

    def _in_full(self, invalid: Invalid) -> Invalid:
        """The same objection with the problem's own shapes in it, if memory allows."""
        try:
            evaluate(self.problem, self.working, self.options, NEITHER)
        except Invalid as in_full:
            return in_full
        except XrefError:
            pass
        return invalid

    def _shape(self, number: int) -> tuple[int, ...]:
        shape = [*self.first[number].array.shape]
        if self.is_tiled:
            cutter = self.grid.cutter
            least = cutter.least()
            for axis, label in labelled(cutter.tiling.of_output(number), len(shape)):
                if label in least:
                    shape[axis] = shape[axis] // least[label].stop * cutter.lengths[label]
            check_size(shape)
        return tuple(shape)

    def tiles(self) -> Iterator[tuple[Problem, list[Region]]]:
        """Each tile's problem and its region of each output, for outputs that are not summed."""
        if not self.is_tiled:
            yield self.problem, [whole(output.shape) for output in self.outputs]
            return
        for spans in self.grid.cutter.grid(self.grid.extents):
            yield self.grid.cutter.cut(spans)[0], [output.region(spans) for output in self.outputs]

    def piece(self, number: int, region: Region, tracks: Tracks) -> Piece:
        output, problem = self.outputs[number], self.problem
        if region == whole(output.shape) and not self.is_tiled:
            is_usual = tracks.steps is Steps.ALL
            stored = (self.first if is_usual else self._stored({}, None, tracks))[number]
        else:
            spans = output.spans(region)
            tracks = replace(BOTH, steps=tracks.steps) if self._reads_errors else tracks
            stored = self._stored(spans, number, tracks)[0]
            problem = self.grid.cutter.cut(spans)[0] if problem.op.elementwise else problem
        return piece_of(stored, problem, self.working, self.options, number)

    def keep_as_view(self, number: int, region: Region, stored: Stored, array: Array) -> None:
        """Keeps an elementwise region as a view of the whole output, which takes no room."""
        if self.problem.op.elementwise and stored.exact is None:
            key = self._key(self.outputs[number].spans(region), number, Steps.ALL)
            self.memory.keep(key, [replace(stored, array=array[region])], 0)

    def _key(self, spans: Spans, number: int | None, steps: Steps) -> Hashable:
        return self.key, tuple((a, s.start, s.stop) for a, s in spans.items()), number, steps

    def _stored(self, spans: Spans, number: int | None, tracks: Tracks) -> list[Stored]:
        """All outputs of a tile; or one, summed along the labels that it lacks."""
        kept: list[Stored] | None = self.memory.get(self._key(spans, number, tracks.steps))
        if kept is not None and (not kept or kept[0].tracks.covers(tracks)):
            return kept
        tracks = tracks | kept[0].tracks if kept else tracks
        outputs = self._evaluated(spans, number, tracks)
        for other, stored in outputs.items():
            size = sum(one.nbytes for one in stored)
            self.memory.keep(self._key(spans, other, tracks.steps), stored, size)
        return outputs[number]

    def _evaluated(
        self, spans: Spans, number: int | None, tracks: Tracks
    ) -> dict[int | None, list[Stored]]:
        """That output, with any others that come of the same work."""
        problem, is_cut = self.problem, spans or number is not None
        numbers = shape = None
        if problem.op.elementwise:
            problem = self.grid.cutter.cut(spans)[0] if is_cut else problem
            shape = broadcast(*(array.shape for _, array in problem.tensors()))
            flat = elements_of(problem, shape, slice(None))
            found = evaluate(flat, self.working, self.options, tracks)
        elif not is_cut:
            found = evaluate(problem, self.working, self.options, tracks)
        else:
            cutter, lacking = self.grid.cutter, {}
            if number is not None:
                cut = {*spans, *self.grid.extents}
                own = cut.intersection(self.outputs[number].labels)
                lacking = {a: extent for a, extent in self.grid.extents.items() if a not in own}
                numbers = [o.number for o in self.outputs if cut.intersection(o.labels) == own]
            parts = [partial(cutter.cut, {**spans, **inner}) for inner in cutter.grid(lacking)]
            count = math.prod(cutter.lengths[label] for label in lacking)
            found = evaluate_parts(
                problem, parts, self.working, self.options, tracks, numbers, count
            )
        with np.errstate(all="ignore"):
            kept = [Stored.of(one, tracks, shape, is_tile=self.is_tiled) for one in found]
        if number is None:
            return {None: kept}
        return {n: [one] for n, one in zip(numbers or range(len(kept)), kept, strict=True)}


def _check_broadcast(problem: Problem) -> None:
    if problem.op.elementwise:
        shapes = [array.shape for _, array in problem.tensors()]
        if problem.op.is_backward:
            require(shapes[0] == shapes[1], f"grad must have the output's shape, {list(shapes[1])}")
        check_size(broadcast(*shapes))


def _budget(problem: Problem, working: str) -> int:
    of_objects = working not in dtypes.INEXACT or starts_in_mpfr(problem, working)
    share = tiles.OF_OBJECTS if of_objects else _ELEMENTWISE if problem.op.elementwise else 1
    return max(tiles.TILE // share, 1)
