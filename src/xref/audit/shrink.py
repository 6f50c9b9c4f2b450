"""The smallest case that still shows a finding. Every candidate is really run."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from xref.engine import pose
from xref.model.case import Argument, Case, Input
from xref.model.literals import scalars_of
from xref.numerics.rounding import Array
from xref.spec.problem import Given, Problem

_T = TypeVar("_T")
_MOST_TRIES = 60
_FEW_TRIES = 8


def shrunk(
    case: Case, index: tuple[int, ...] | None, shows: Callable[[Case], _T | None], thoroughly: bool
) -> _T | None:
    """What `shows` gave for the smallest case found. `index` is that of a bad output element."""
    problem, best, tries = pose(case), None, 0
    candidates = _smaller(problem, index)
    while tries < (_MOST_TRIES if thoroughly else _FEW_TRIES) and (
        candidate := next(candidates, None)
    ):
        if _size(candidate) >= _size(problem):
            continue
        tries += 1
        if shown := shows(_literal(case, candidate)):
            problem, best = candidate, shown
            candidates = _smaller(problem, None)
    return best


def _size(problem: Problem) -> tuple[int, int]:
    arrays = [array for _, array in problem.tensors()]
    return sum(array.size for array in arrays), sum(array.ndim for array in arrays)


def _smaller(problem: Problem, index: tuple[int, ...] | None) -> Iterator[Problem]:
    shapes = [array.shape for _, array in problem.tensors()]
    if problem.op.elementwise and all(map(all, shapes)):
        whole = np.broadcast_shapes(*shapes)
        place = index if index is not None and len(index) == len(whole) else (0,) * len(whole)
        # Vector code may begin only at some length, so one element is not always enough.
        for copies in (1, 4, 8, 16, 32, 64):
            yield problem.with_tensors(
                lambda x, n=copies: np.full(n, np.broadcast_to(x, whole)[place])
            )  # type: ignore[misc]
    places = [
        (n, axis) for n, shape in enumerate(shapes) for axis, size in enumerate(shape) if size > 1
    ]
    for size in sorted({shapes[n][axis] for n, axis in places}, reverse=True):
        alike = [(n, axis) for n, axis in places if shapes[n][axis] == size]
        half = size // 2
        parts = [
            slice(1),
            slice(2),
            slice(half),
            slice(half, None),
            slice(size - 1),
            slice(1, None),
        ]
        for axes in [alike, *([place] for place in alike if len(alike) > 1)]:
            for part in (
                parts[: None if size <= 8 else 4] if size > 2 else [slice(1), slice(1, None)]
            ):
                yield _cut(problem, axes, part)


def _cut(problem: Problem, axes: list[tuple[int, int]], part: slice) -> Problem:
    numbers = iter(range(len(list(problem.tensors()))))

    def cut(array: Array) -> Array:
        number = next(numbers)
        return array[tuple(part if (number, a) in axes else slice(None) for a in range(array.ndim))]

    return problem.with_tensors(lambda array: np.asarray(cut(array)))


def _literal(case: Case, problem: Problem) -> Case:
    def written(array: Array, was: Input) -> Input:
        if len(was.shape) != array.ndim:
            was = Input(array.shape)
        if was.permute:
            array = array.transpose(np.argsort(was.permute))
        array = np.flip(array, was.flip) if was.flip else array
        bare = Input(array.shape, array.dtype.name, permute=was.permute, flip=was.flip)
        if array.size > 4 and array.tobytes() == array.flat[:1].tobytes() * array.size:
            return replace(bare, fill=scalars_of(array.flat[:1])[0])
        return replace(bare, values=tuple(scalars_of(array)))

    def argument(given: Given, was: Argument) -> Argument:
        if isinstance(given, list) and isinstance(was, tuple):
            return tuple(map(written, given, was))
        return (
            written(given, was)
            if isinstance(was, Input) and isinstance(given, np.ndarray)
            else None
        )

    return replace(case, inputs=tuple(map(argument, problem.inputs, case.inputs)))
