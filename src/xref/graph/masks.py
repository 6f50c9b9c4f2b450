"""Masks that set a tensor's size, such as `x[h > 0]`, where an element is near the threshold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Recorder, Symbol
from xref.errors import Invalid
from xref.graph.ties import Answer, Evaluate, squared_errors
from xref.numerics.arithmetic import Arithmetic, Tier
from xref.numerics.error_model import ErrorModel

_SELECTING = ("masked_select", "nonzero", "argwhere")
_MOST_RUNS = 64


def masks_in(graph: Graph) -> list[Symbol]:
    masks = ([*node.operands()][-1] for node in graph.nodes if node.op in _SELECTING)
    return [*dict.fromkeys(x for x in masks if x.dtype == "bool" and x in graph.producers)]


def decided_as_in(
    answer: Answer, graph: Graph, inputs: Sequence[Array], evaluate: Evaluate
) -> tuple[Graph, Sequence[Array], bool]:
    """The graph with the masks that fit the answer best as inputs, and whether all were tried."""
    is_complete, uncertain = True, 0
    for mask in masks_in(graph):
        with Arithmetic(Tier.FLOAT64, ErrorModel("float32", tracks_bound=False)).active():
            (found,) = evaluate(graph.giving(mask), inputs)
        if found.ends is None:
            continue
        places = np.flatnonzero(found.ends[0] != found.ends[1])
        uncertain += 1
        is_complete &= 2 ** min(places.size, 30) <= _MOST_RUNS and uncertain == 1
        graph = _with_mask_as_input(graph, inputs, mask)

        def error(tried: Array, graph: Graph = graph, inputs: Sequence[Array] = inputs) -> float:
            try:
                squares = squared_errors(answer, graph, [*inputs, tried], evaluate)
            except Invalid:
                return np.inf
            return sum(float(x.sum()) for x in squares)

        tried = islice(_variants(np.asarray(found.value), found.ends, places), _MOST_RUNS + 2)
        inputs = [*inputs, min(tried, key=error)]
    return graph, inputs, is_complete


def _variants(mask: Array, ends: tuple[Array, Array], places: Array) -> Iterator[Array]:
    yield from ends
    for flips in range(2 ** min(places.size, 30)):
        other = mask.copy()
        other.flat[[n for bit, n in enumerate(places[:30]) if flips >> bit & 1]] ^= True
        yield other


def _with_mask_as_input(graph: Graph, inputs: Sequence[Array], mask: Symbol) -> Graph:
    recorder = Recorder.continuing(graph, inputs, after=graph)
    given = recorder.input("mask", np.zeros(mask.shape, bool))
    copy = Node("asarray", (given,), {}, (mask,))
    nodes = tuple(copy if mask in node.outputs else node for node in graph.nodes)
    return replace(recorder.finish(graph.outputs, 0).graph, nodes=nodes)
