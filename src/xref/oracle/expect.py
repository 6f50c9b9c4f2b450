"""The exact answer rounded once, with the limits of any region on request."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.errors import XrefError
from xref.numerics.rounding import host_flushes_subnormals
from xref.oracle import parallel
from xref.oracle.evaluate import NEITHER, EvalOptions, Tracks
from xref.oracle.grid import OutputGrid
from xref.oracle.memory import Memory
from xref.oracle.out_dtype import targets_of
from xref.oracle.piece import Piece, Stored, piece_of
from xref.oracle.solver import Solver
from xref.oracle.tiles import Region
from xref.spec.answer import Latitude
from xref.spec.problem import Problem, Typing


@dataclass(eq=False)
class ExpectedOutput:
    """One output. A large one is worked out region by region, and held whole only if asked for."""

    solver: Solver
    number: int
    piece: Callable[[Region, Tracks], Piece]
    # All of it, once asked for. Of several regions, only values and latitude are kept.
    held: Piece | None = field(default=None, init=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid.shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self._first.array.dtype

    @property
    def form(self) -> Array:
        """An array of this shape and dtype that takes no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)

    @property
    def is_index(self) -> bool:
        return self._first.is_index

    @property
    def by_property(self) -> bool:
        return self._first.by_property

    @property
    def holds_codes(self) -> bool:
        return self._first.codes is not None

    @property
    def _first(self) -> Stored:
        return self.solver.first[self.number]

    @property
    def grid(self) -> OutputGrid:
        return self.solver.outputs[self.number]

    @property
    def regions(self) -> list[Region]:
        return self.grid.regions

    def sample(self) -> tuple[Region, Array]:
        """One region from the middle, and the answer in it."""
        region = self.regions[len(self.regions) // 2]
        return region, self.piece(region, NEITHER).array

    @property
    def array(self) -> Array:
        return self.hold().array

    @property
    def open_elements(self) -> Array | None:
        return self.hold().open_elements

    @cached_property
    def has_latitude(self) -> bool:
        latitude, unfixed = (
            self.hold().stored.latitude,
            np.uint8(Latitude.OPEN | Latitude.CUSTOMARY),
        )
        return self._first.is_all_customary or (
            latitude is not None and bool((latitude & unfixed).any())
        )

    def hold(self) -> Piece:
        """Works out the whole output, and keeps it."""
        self.held = self.held or self._assembled()
        return self.held

    def _assembled(self) -> Piece:
        if len(self.regions) == 1:
            return self.piece(self.regions[0], NEITHER)
        solver, array, latitude = self.solver, np.empty(self.shape, self.dtype), None
        pieces = parallel.each(lambda region: self.piece(region, NEITHER), self.regions)
        for region, piece in zip(self.regions, pieces, strict=True):
            array[region] = piece.array
            solver.keep_as_view(self.number, region, piece.stored, array)
            if (marks := piece.stored.latitude) is not None:
                if latitude is None:
                    latitude = np.zeros((*self.shape, marks.shape[-1]), np.uint8)
                latitude[region] = marks
        bare: dict[str, Any] = dict.fromkeys(["exact", "tight", "deviation", "codes"])
        stored = replace(self._first, array=array, latitude=latitude, **bare)
        return piece_of(stored, solver.problem, solver.working, solver.options, self.number)


@dataclass(frozen=True)
class Expectation:
    problem: Problem
    typing: Typing
    outputs: Sequence[ExpectedOutput]
    options: EvalOptions


def expect(
    problem: Problem,
    options: EvalOptions | None = None,
    *,
    lazily: bool = False,
    memory: Memory | None = None,
) -> Expectation:
    """Raises `Invalid` if the specification forbids the problem.

    `lazily` leaves the regions of a large answer until they are judged, which may then raise it.
    `memory` is shared by evaluations of equal inputs.
    """
    if host_flushes_subnormals():
        raise XrefError("this thread flushes subnormal numbers, so no exact answer is possible")
    options = options or EvalOptions()
    typing = problem.typing()
    if parts := problem.op.split and problem.op.split(problem):
        # The rows of tensor lists have one operator, so only their inputs tell them apart.
        shared = None if problem.op.is_foreach else memory
        rows = [expect(part, options, lazily=lazily, memory=shared) for part in parts]
        is_open = typing.is_open or any(row.typing.is_open for row in rows)
        outputs = [output for row in rows for output in row.outputs]
        return Expectation(problem, replace(typing, is_open=is_open), outputs, options)
    with np.errstate(all="ignore"):
        working = options.working or typing.working
        outputs = [
            ExpectedOutput(solver, n, partial(solver.piece, n))
            for n, solver in enumerate(_solvers(problem, working, options, memory or Memory()))
        ]
        for output in outputs:
            if output.solver.is_tiled and not lazily:
                output.hold()  # any region may be invalid
    return Expectation(problem, typing, outputs, options)


def _solvers(problem: Problem, working: str, options: EvalOptions, memory: Memory) -> list[Solver]:
    """That of each output. They differ only where `out_dtype` asks for different accuracies."""
    plain = Solver(replace(problem, out_dtype=None), working, options, memory)
    if not problem.out_dtype:
        return [plain] * len(plain.first)
    targets = targets_of(problem, working, plain.first)
    solver_in = cache(
        lambda dtype: Solver(replace(problem, out_dtype=targets), dtype, options, memory)
    )
    return [solver_in(problem.working_for(working, name)) if name else plain for name in targets]
