"""Workarounds that change a problem's form and not its answer, and so serve every adapter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of, is_plain
from xref.base.graph import Graph
from xref.engine.solution import Solution
from xref.graph import editing
from xref.numerics.rounding import convert
from xref.spec.problem import Problem


@dataclass(frozen=True)
class Rewrite:
    name: str
    why: str
    # The rewritten problem, or None where the rewrite has nothing to change.
    apply: Callable[[Problem, Solution], Problem | None]
    restore: Callable[[Array, Array], Array] = lambda output, expected: output


def _contiguous(problem: Problem, solution: Solution) -> Problem | None:
    if all(is_plain(array) for _, array in problem.tensors()):
        return None
    return problem.with_tensors(lambda array: array.copy(order="C"))


def _promoted(problem: Problem, solution: Solution) -> Problem | None:
    is_mixed = len({dtype_of(array) for array in problem.data()}) > 1
    if problem.op.is_foreach or problem.keeps_dtypes or not is_mixed:
        return None
    return problem.with_data(lambda array: convert(array, solution.typing.common))


def _flattened(problem: Problem, solution: Solution) -> Problem | None:
    shapes = {array.shape for _, array in problem.tensors()}
    if not problem.op.elementwise or (len(shapes) == 1 and len(min(shapes)) <= 5):
        return None
    shape = solution.forms[0].shape
    return problem.with_tensors(lambda array: np.broadcast_to(array, shape).flatten())


def _widened(problem: Problem, solution: Solution, to_the_top: bool = False) -> Problem | None:
    if problem.op.graph:
        return _with_wider_graph(problem, problem.op.graph, to_the_top)
    typing = solution.typing
    floating = typing.working in dtypes.INEXACT and not problem.keeps_dtypes

    def wider(array: Array) -> Array:
        dtype = dtype_of(array)
        if dtype in dtypes.INEXACT:
            once = dtypes.widened(dtype)
            return convert(array, dtypes.widened(once) if to_the_top else once)
        if floating:
            return convert(array, "float64")
        too_large = dtype == "uint64" and array.max(initial=0) >= 2**63
        return array if too_large else convert(array, "int64")

    narrow = [dtype_of(a) for a in problem.data() if dtypes.bits_of(dtype_of(a)) < 32]
    if not problem.op.widens or (to_the_top and not set(narrow) & set(dtypes.FLOATS)):
        return None
    widened = problem.with_data(wider)
    changed = any(a.dtype != b.dtype for a, b in zip(widened.data(), problem.data(), strict=True))
    return widened if changed else None


def _with_wider_graph(problem: Problem, graph: Graph, to_the_top: bool) -> Problem | None:
    wider = editing.widened(graph, to_the_top=to_the_top)
    before = editing.widened(graph, to_the_top=False) if to_the_top else graph
    if [*wider.producers] == [*before.producers]:
        return None
    pairs = zip(problem.data(), wider.inputs.values(), strict=True)
    inputs = tuple(convert(array, x.dtype) for array, x in pairs)
    return replace(problem, op=replace(problem.op, graph=wider), inputs=inputs)


def _narrowed(output: Array, expected: Array) -> Array:
    def sort(array: Array) -> tuple[bool, bool]:
        return dtype_of(array) in dtypes.INEXACT, dtype_of(array) in dtypes.COMPLEX

    if dtype_of(output) in dtypes.FLOATS and dtype_of(expected) in dtypes.COMPLEX:
        return convert(output, dtypes.real_part(dtype_of(expected)))  # as eig may answer
    return convert(output, dtype_of(expected)) if sort(output) == sort(expected) else output


def _reshaped(output: Array, expected: Array) -> Array:
    return output.reshape(expected.shape) if output.shape == (expected.size,) else output


CONTIGUOUS = Rewrite("contiguous", "copies each view into row-major order", _contiguous)
PROMOTE = Rewrite("promote", "casts the inputs to their common dtype first", _promoted)
FLATTEN = Rewrite("flatten", "broadcasts and flattens the inputs first", _flattened, _reshaped)
WIDEN = Rewrite("widen", "computes in the next wider dtype and rounds once", _widened, _narrowed)
WIDEN64 = Rewrite(
    "widen64", "computes in float64 and rounds once", partial(_widened, to_the_top=True), _narrowed
)


def rewritten(solution: Solution, rewrites: Sequence[Rewrite]) -> Problem | None:
    """The problem after all these rewrites, or None if one of them does not apply."""
    problem: Problem | None = solution.problem
    for rewrite in rewrites:
        problem = problem and rewrite.apply(problem, solution)
    return problem


def cast_afterwards(outputs: Sequence[Array], solution: Solution) -> Sequence[Array]:
    """The outputs that `out_dtype` concerns, in that dtype."""
    if len(outputs) != len(solution.forms):
        return outputs
    pairs = zip(outputs, solution.forms, strict=True)
    return [convert(x, own.dtype) if own.has_out_dtype else x for x, own in pairs]


def restored(
    outputs: Sequence[Array], solution: Solution, rewrites: Sequence[Rewrite]
) -> Sequence[Array]:
    if len(outputs) != len(solution.forms):
        return outputs
    expected = [form.array for form in solution.forms]
    for rewrite in reversed(rewrites):
        outputs = list(map(rewrite.restore, outputs, expected))
    return outputs
