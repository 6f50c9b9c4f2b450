"""A graph's outputs when each step errs at random, by as much as a sound kernel's does.

Variances add as if errors were independent. Through a trained model's layers they are not, and
these runs assume nothing of that.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.drift import ROUNDED_RUNS, Versions
from xref.base.graph import Graph, Symbol
from xref.graph import masks
from xref.graph.nodes import operator_in
from xref.graph.precision import precisions_of
from xref.graph.results import Result
from xref.graph.steps import NodeStep
from xref.graph.values import largest_step
from xref.numerics.arithmetic import Arithmetic, Tier
from xref.numerics.error_model import ErrorModel
from xref.numerics.gaps import gap_of
from xref.numerics.rounding import convert
from xref.numerics.value import Value

_LARGEST_RESULT, _LARGEST_STEP = 1 << 24, 1 << 26  # elements


def sound_runs_as_far_as(
    answer: Sequence[Array | None], graph: Graph, inputs: Sequence[Array], precision: str | None
) -> list[list[Array | None]]:
    """The disturbed runs' answers, unless this one is further off, in all or in some element."""
    real = {x: array for x, array in zip(graph.outputs, answer, strict=True) if array is not None}
    if not (real.keys() <= graph.producers.keys() and _is_worth_running(graph, inputs)):
        return []
    found: dict[Symbol, list[Array]] = {}
    for x, (exact, *runs) in _disturbed_outputs(graph, inputs, ROUNDED_RUNS, precision):
        if x in real:
            rounded = [convert(run, x.dtype) for run in runs if x.dtype in dtypes.FLOATS]
            if (gap := gap_of(Versions(real[x], exact, rounded))) and gap.exceeds_anywhere:
                return []
            if rounded:
                found[x] = rounded
    columns = [found.get(x, [None] * ROUNDED_RUNS) for x in graph.outputs]
    return [[*run] for run in zip(*columns, strict=True)]


def _is_worth_running(graph: Graph, inputs: Sequence[Array]) -> bool:
    """Shared errors add up only in a sum. All runs are held at once, and none is cut into tiles."""
    if len(graph.nodes) < 2 or all(operator_in(node).elementwise for node in graph.nodes):
        return False
    largest = max(math.prod(x.shape) for x in graph.producers)
    return largest <= _LARGEST_RESULT and largest_step(graph, inputs) <= _LARGEST_STEP


def _disturbed_outputs(
    graph: Graph, inputs: Sequence[Array], count: int, precision: str | None
) -> Iterator[tuple[Symbol, list[Array]]]:
    """Each output that a step gives, as soon as it does: undisturbed, and then in `count` runs."""
    model = ErrorModel("float32", tracks_bound=False, precision=precision)
    precisions, random = precisions_of(graph), np.random.default_rng(0)
    uses = Counter(x for node in graph.nodes for x in node.operands())
    given = dict(zip(graph.inputs.values(), inputs, strict=True))
    held: dict[Symbol, list[Array]] = {}

    def disturbed(result: Result, run: int) -> Array:
        if not isinstance(value := result.value, Value):
            return value
        if not run or (variance := value.error.variance) is None:
            return value.data
        noise = np.sqrt(variance) * random.standard_normal(value.shape, np.float32)
        return np.asarray(value.data + np.nan_to_num(noise, nan=0, posinf=0, neginf=0))

    for node in graph.nodes:
        step = NodeStep(node, precisions.get(node.outputs[0]), None, masks.hides(graph, node))
        with Arithmetic(Tier.FLOAT64, model).active():
            shared = {x: Result.of_input(given[x]) for x in step.operands if x in given}
            runs = []
            for run in range(1 + count):
                operands = [shared.get(x) or Result.of_input(held[x][run]) for x in step.operands]
                runs.append([disturbed(x, run) for x in step.run(operands, step.attrs)])
        held |= zip(node.outputs, map(list, zip(*runs, strict=True)), strict=True)
        yield from ((x, held[x]) for x in node.outputs if x in graph.outputs)
        uses.subtract(step.operands)
        held = {x: arrays for x, arrays in held.items() if uses[x]}
