"""Why a subject refused a valid case: found by changing one thing and asking again."""

import re
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.engine import rewrites
from xref.engine.rewrites import Rewrite
from xref.engine.solution import Solution
from xref.records.kinds import INDEPENDENT_OF_VALUES, OF_THE_SHAPE, Kind
from xref.runtime.messages import Phase, Reply
from xref.runtime.pool.registry import error_patterns
from xref.spec.problem import Problem

Cause: TypeAlias = tuple[Kind, str]  # with its sentence


def says(message: str, kind: Kind) -> bool:
    """Whether an error is in the words that a framework has for this kind of refusal."""
    return any(re.search(pattern, message) for pattern in error_patterns(kind))


def is_unspecified(solution: Solution, kind: Kind) -> bool:
    """Whether the specification leaves room for a refusal with this cause."""
    if solution.typing.is_open and kind not in (Kind.DTYPE_INTEROP, *OF_THE_SHAPE):
        return True
    return solution.refusal_is_open and kind not in INDEPENDENT_OF_VALUES


def _is_everyday(array: Array) -> bool:
    if array.dtype.name not in dtypes.INEXACT or dtypes.format_of(array.dtype.name).bits < 32:
        return True
    sizes = np.abs(array[array != 0])
    return bool(((sizes > 2.0**-63) & (sizes < 2.0**63)).all())


def diagnose(
    title: str, problem: Problem, reply: Reply, answers: Callable[[Rewrite], bool]
) -> Cause:
    """`answers` says whether a rewrite gets any answer at all."""
    phase, message = reply.phase, reply.message
    names = list(dict.fromkeys(array.dtype.name for array in problem.data() + problem.codes()))
    listed = " and ".join(names)
    name, graph = problem.op.name, problem.op.graph
    if graph and reply.node is not None:
        node = graph.nodes[reply.node]
        tensors = [*node.operands()] or node.outputs
        name, listed = node.op, " and ".join(dict.fromkeys(x.dtype for x in tensors))
    shapes = {array.shape for _, array in problem.tensors()}
    rank = max(map(len, shapes), default=0)
    if phase is Phase.OUTPUT or (phase is Phase.INPUT and set(names) & set(dtypes.NOT_IN_NUMPY)):
        foreign = " and ".join(name for name in names if name in dtypes.NOT_IN_NUMPY)
        way = (
            f"take ml_dtypes {foreign} arrays"
            if phase is Phase.INPUT
            else "return this dtype to NumPy"
        )
        return Kind.DTYPE_INTEROP, f"{title} cannot {way}."
    if phase is Phase.INPUT or answers(rewrites.CONTIGUOUS):
        return Kind.LAYOUT, f"{title} cannot take a view with these strides."
    if says(message, Kind.NO_GRADIENT):
        return Kind.NO_GRADIENT, f"{title} cannot differentiate this operator."
    if answers(rewrites.PROMOTE):
        return Kind.MIXED_DTYPES, f"{title} does not promote {listed} to one dtype."
    rank_limit = Kind.RANK_LIMIT, f"{title} refused a valid tensor of rank {rank}."
    if rank > 5 and says(message, Kind.RANK_LIMIT):  # it would also pass for a missing kernel
        return rank_limit
    if says(message, Kind.NO_KERNEL):
        return Kind.NO_KERNEL, f"{title} has no kernel of {name} for {listed}."
    flat = answers(rewrites.FLATTEN)
    if (flat and len(shapes) > 1) or says(message, Kind.BROADCAST_RANK):
        return (
            Kind.BROADCAST_RANK,
            f"{title} refused a valid broadcast: it has too many dimensions.",
        )
    if flat or (rank > 5 and re.search("rank|dim", message, re.IGNORECASE)):
        return rank_limit
    # A wider dtype also cures what extreme values cause.
    if all(map(_is_everyday, problem.data())) and answers(rewrites.WIDEN):
        return (
            Kind.NO_KERNEL,
            f"{title} computes {name} in a wider dtype, but not {listed}.",
        )
    if any(array.size == 0 for _, array in problem.tensors()):
        return Kind.EMPTY_INPUT, f"{title} refused an empty tensor."
    return Kind.REFUSAL, f"{title} refused a case that the specification allows."
