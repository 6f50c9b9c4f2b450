"""Masks decided as an answer decided them, where an element is near their threshold.

Such a mask sets a size, as in `x[h > 0]`, or hides logits behind a huge number. Either changes what
follows by more than an error could be made to reach.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Recorder, Symbol
from xref.graph.ties import Answer, Evaluate, errors_by_row, most_runs
from xref.numerics.arithmetic import Arithmetic, Tier
from xref.numerics.error_model import ErrorModel

_SELECTING = ("masked_select", "nonzero", "argwhere")
_HUGE = 1e4
# Up to so many uncertain elements, every way to decide them is tried.
_FEW = 6


def hides(graph: Graph, node: Node) -> bool:
    fills = [node.attrs.get("value")] if node.op == "masked_fill" else []
    for x in node.operands() if node.op == "where" else ():
        while (source := graph.producers.get(x)) and source.op in ("cast", "broadcast_to"):
            x = next(source.operands())
        fills += [source.attrs.get("fill_value")] if source else []
    return any(isinstance(fill, int | float) and abs(fill) >= _HUGE for fill in fills)


def masks_in(graph: Graph) -> list[Symbol]:
    nodes = [node for node in graph.nodes if node.op in _SELECTING or hides(graph, node)]
    masks = ([*node.operands()][0 if node.op == "where" else -1] for node in nodes)
    return [*dict.fromkeys(x for x in masks if x.dtype == "bool" and _follows_floats(graph, x))]


def decided_as_in(
    answer: Answer, graph: Graph, inputs: Sequence[Array], evaluate: Evaluate
) -> tuple[Graph, Sequence[Array], bool]:
    """The graph with the masks that fit the answer best as inputs, and whether the search was
    complete."""
    is_complete, uncertain = True, 0
    for mask in masks_in(graph):
        with Arithmetic(Tier.FLOAT64, ErrorModel("float32", tracks_bound=False)).active():
            (found,) = evaluate(graph.giving(mask), inputs)
        if found.ends is None:
            continue
        graph, shape = _with_mask_as_input(graph, inputs, mask), found.value.shape or (1,)

        def errors(
            rows: Array, graph: Graph = graph, given: Any = inputs, like: Any = found.value
        ) -> Array:
            tried, shape = [*given, rows.reshape(like.shape)], like.shape or (1,)
            return errors_by_row(answer, graph, tried, evaluate, shape, len(shape) - 1)

        usual, low, high = (
            np.reshape(x, (-1, shape[-1])) for x in (np.asarray(found.value), *found.ends)
        )
        best, has_ended = _search(usual, low != high, errors, most_runs(graph))
        uncertain += 1
        is_complete &= has_ended and uncertain == 1
        inputs = [*inputs, best.reshape(found.value.shape)]
    return graph, inputs, is_complete


def _search(
    usual: Array, is_uncertain: Array, errors: Callable[[Array], Array], runs: int
) -> tuple[Array, bool]:
    """All rows try a change at once, if their errors can be told apart."""
    best, least = usual, errors(usual)
    ranks = (np.cumsum(is_uncertain, 1 if least.ndim else None) - 1).reshape(usual.shape)
    count = int(ranks.max()) + 1

    def attempt(tried: Array) -> bool:
        nonlocal best, least
        found = errors(tried)
        is_better = found < least
        best, least = np.where(is_better.reshape(-1, 1), tried, best), np.minimum(found, least)
        return bool(is_better.any())

    if count <= _FEW:
        for flips in range(1, 2**count):
            attempt(usual ^ (is_uncertain & (flips >> ranks.clip(0) & 1 == 1)))
        return best, True
    attempt(usual | is_uncertain)
    attempt(usual & ~is_uncertain)
    for _ in range(runs // count):
        if not any([attempt(best ^ (is_uncertain & (ranks == n))) for n in range(count)]):  # noqa: C419
            return best, bool(least.ndim)
    return best, False


def _follows_floats(graph: Graph, mask: Symbol) -> bool:
    nodes = graph.giving(mask).nodes
    return any(x.dtype in dtypes.INEXACT for node in nodes for x in node.operands())


def _with_mask_as_input(graph: Graph, inputs: Sequence[Array], mask: Symbol) -> Graph:
    recorder = Recorder.continuing(graph, inputs, after=graph)
    given = recorder.input("mask", np.zeros(mask.shape, bool))
    copy = Node("asarray", (given,), {}, (mask,))
    nodes = tuple(copy if mask in node.outputs else node for node in graph.nodes)
    return replace(recorder.finish(graph.outputs, 0).graph, nodes=nodes)
