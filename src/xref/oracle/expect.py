"""The exact answer rounded once, with the limits of any region on request."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from xref.base.arrays import Array
from xref.errors import XrefError
from xref.numerics.rounding import host_flushes_subnormals
from xref.oracle import parallel
from xref.oracle.evaluate import NEITHER, EvalOptions, Tracks
from xref.oracle.memory import Memory
from xref.oracle.piece import Numbers, Piece
from xref.oracle.solver import Solver
from xref.oracle.tiles import Region
from xref.spec.answer import Latitude
from xref.spec.checks import require
from xref.spec.problem import Problem, Typing


@dataclass(frozen=True)
class Expected:
    """One output. A large one is worked out region by region, and held whole only if asked for."""

    solver: Solver
    number: int
    piece: Callable[[Region, Tracks], Piece]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.solver.forms[self.number][0]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self._some.array.dtype

    @property
    def form(self) -> Array:
        """An array of this shape and dtype that takes no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)

    @property
    def is_index(self) -> bool:
        return self._some.is_index

    @property
    def by_property(self) -> bool:
        return self._some.by_property

    @property
    def _some(self) -> Numbers:
        return self.solver.forms[self.number][1]

    @cached_property
    def regions(self) -> list[Region]:
        return self.solver.regions(self.number)

    def sample(self) -> tuple[Region, Array]:
        """One region from the middle, and the answer in it."""
        region = self.regions[len(self.regions) // 2]
        return region, self.piece(region, NEITHER).array

    @property
    def array(self) -> Array:
        return self._assembled[0]

    @property
    def open_elements(self) -> Array | None:
        return self._assembled[1]

    @property
    def has_latitude(self) -> bool:
        return self._assembled[2]

    @property
    def is_held(self) -> bool:
        return "_assembled" in self.__dict__

    @cached_property
    def _assembled(self) -> tuple[Array, Array | None, bool]:
        pieces = parallel.each(lambda region: self.piece(region, NEITHER), self.regions)
        array = open_elements = None
        has_latitude = self._some.is_all_customary
        for region, piece in zip(self.regions, pieces, strict=True):
            if len(self.regions) == 1:
                array = piece.array
            else:
                array = np.empty(self.shape, self.dtype) if array is None else array
                array[region] = piece.array
                self.solver.shelve(self.number, region, piece, array)
            if (latitude := piece.numbers.latitude) is not None:
                has_latitude |= bool(
                    (latitude & np.uint8(Latitude.OPEN | Latitude.CUSTOMARY)).any()
                )
            if (is_open := piece.open_elements) is not None:
                open_elements = (
                    np.zeros(self.shape, bool) if open_elements is None else open_elements
                )
                open_elements[region] = is_open
        assert array is not None
        return array, open_elements, has_latitude


@dataclass(frozen=True)
class Expectation:
    problem: Problem
    typing: Typing
    outputs: Sequence[Expected]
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
    if problem.op.is_foreach:
        rows = [expect(row, options, lazily=lazily) for row in _rows(problem)]
        is_open = typing.is_open or any(row.typing.is_open for row in rows)
        outputs = [output for row in rows for output in row.outputs]
        return Expectation(problem, replace(typing, is_open=is_open), outputs, options)
    solver = Solver(problem, options.working or typing.working, options, memory or Memory())
    with np.errstate(all="ignore"):
        outputs = [Expected(solver, n, partial(solver.piece, n)) for n in range(len(solver.forms))]
        for output in outputs if solver.is_tiled and not lazily else ():
            output.array  # noqa: B018 (any region may be invalid)
    return Expectation(problem, typing, outputs, options)


def _rows(problem: Problem) -> list[Problem]:
    assert problem.op.derivation
    lists = [given for given in problem.inputs if isinstance(given, list)]
    require(len(set(map(len, lists))) == 1, "the tensor lists differ in length")
    base = problem.op.derivation.base
    return [Problem(base, row, problem.attrs) for row in zip(*lists, strict=True)]
