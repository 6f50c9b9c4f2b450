"""Fits the numbers in a traced function to an answer, since a kernel may have other ones."""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from xref.base.arrays import Array
from xref.base.graph import Graph, Node
from xref.numerics.mistakes import Cause, Mistake

# The unrounded answer under a mistake, flat.
Rerun: TypeAlias = Callable[[Mistake], Array | None]

_NUMBERS = {"axpy": "alpha", "addcmul": "value", "addcdiv": "value", "full": "fill_value"}
_MOST_TRIED, _MOST_CHANGED, _ROUNDS = 16, 3, 3
_MOST_NODES = 64  # each number takes a run of them all
_STEP = 1e-6


def other_constants(
    graph: Graph, rerun: Rerun, actual: Array, weights: Array, least_change: float
) -> Mistake | None:
    """The few changes, each by a share of at least `least_change`, that fit best.

    `weights` are the reciprocal deviations, and zero for an element that does not count.
    """
    nodes = [node for node in graph.nodes if 0 < abs(_number_in(node)) < math.inf]
    if not nodes or len(nodes) > _MOST_TRIED or len(graph.nodes) > _MOST_NODES:
        return None

    def errors(factors: Mapping[Node, float]) -> Array:
        answer = rerun(_mistake(factors))
        gaps = np.nan if answer is None else actual - answer
        return np.where(weights > 0, np.nan_to_num(gaps * weights, nan=0, posinf=0, neginf=0), 0)

    def slopes(factors: Mapping[Node, float], of: list[Node], left: Array) -> Array:
        nudged = ({**factors, node: factors.get(node, 1) + _STEP} for node in of)
        return np.stack([(left - errors(other)) / _STEP for other in nudged], 1)

    left = errors({})
    columns, chosen, rest = slopes({}, nodes, left), list[int](), float(left @ left)
    for _ in range(_MOST_CHANGED):
        fits = [(_fit(columns[:, [*chosen, n]], left), n) for n in range(len(nodes))]
        # A number that is only rounded differently is no mistake.
        clear = [(after, n) for (shares, after), n in fits if min(abs(shares)) > least_change]
        if not clear or min(clear)[0] > 0.8 * rest:
            break
        rest, chosen = min(clear)[0], [*chosen, min(clear)[1]]
    factors = dict.fromkeys((nodes[n] for n in sorted(chosen)), 1.0)
    for _ in range(_ROUNDS if chosen else 0):
        shares = _fit(slopes(factors, [*factors], left), left)[0]
        factors = {node: factors[node] + share for node, share in zip(factors, shares, strict=True)}
        left = errors(factors)
    changed = {node: factor for node, factor in factors.items() if abs(factor - 1) > least_change}
    return _mistake(changed) if changed else None


def _fit(columns: Array, errors: Array) -> tuple[Array, float]:
    shares = np.linalg.lstsq(columns, errors, rcond=1e-6)[0]
    left = errors - columns @ shares
    return shares, float(left @ left)


def _name_in(node: Node) -> str:
    return "value" if node.op.endswith("_scalar") else _NUMBERS.get(node.op, "")


def _number_in(node: Node) -> float:
    number = node.attrs.get(_name_in(node))
    return number if isinstance(number, int | float) and "float" in node.outputs[0].dtype else 0


def _mistake(factors: Mapping[Node, float]) -> Mistake:
    changed = {node: _number_in(node) * float(factor) for node, factor in factors.items()}
    words = (
        f"{number:.4g} in place of {_number_in(node):.4g} in {node.place}"
        for node, number in changed.items()
    )
    how = tuple((node.outputs[0], _name_in(node), number) for node, number in changed.items())
    return Mistake(Cause.CONSTANT, f"It fits the answer with about {', and '.join(words)}.", how)
