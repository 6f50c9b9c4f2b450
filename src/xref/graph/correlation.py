"""Errors that many elements have in common, because one inexact number was broadcast to them all.

Variances add as if errors were independent. A row's mean errs alike in the whole row, so in a later
sum along it those errors add up in full. Each such error is therefore followed with its sign.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Symbol
from xref.graph.jumps import Run, Tensor
from xref.graph.nodes import family_in, operator_in
from xref.graph.results import Result
from xref.numerics import arrays
from xref.numerics.arithmetic import current
from xref.numerics.error_model import Error, squared
from xref.numerics.value import Value
from xref.spec import accuracy

# Each takes one more run of a step. Further errors join one of these, with a sign of their own.
_FOLLOWED = 3
_SPREADING = ("layout", "reduction", "gathering", "embedding")


@dataclass(frozen=True)
class Correlation:
    """For a node from whose result a sum is still to come, or which is one."""

    adds_up: bool
    # The operands that it broadcasts, each with the number of the error that it joins.
    broadcast: Mapping[Symbol, int] = field(default_factory=dict)


def correlations_of(graph: Graph) -> Mapping[Node, Correlation]:
    before_a_sum: set[Symbol] = set()
    for node in reversed(graph.nodes):
        if _adds_up(node) or not before_a_sum.isdisjoint(node.outputs):
            before_a_sum.update(x for x in node.operands() if x.dtype in dtypes.INEXACT)
    numbers: dict[Symbol, int] = {}
    found = {}
    for node in graph.nodes:
        is_passed_on = not before_a_sum.isdisjoint(node.outputs)
        spread = [x for x in _broadcast_by(node) if x in graph.producers and is_passed_on]
        broadcast = {x: numbers.setdefault(x, len(numbers) % _FOLLOWED) for x in spread}
        if is_passed_on or _adds_up(node):
            found[node] = Correlation(_adds_up(node), broadcast)
    return found


def followed(
    correlation: Correlation,
    run: Run,
    operands: Sequence[tuple[Symbol, Result]],
    results: Sequence[Result],
) -> list[Result]:
    """The results, with what the operands' common errors come to in them."""
    given = [_with_its_own(x, result, correlation.broadcast.get(x)) for x, result in operands]
    common: list[dict[int, Array]] = [{} for _ in results]
    for number in {number for errors in given for number in errors}:
        pairs = zip(operands, given, strict=True)
        with current().untracked():
            others = run([_moved(x.value, errors.get(number)) for (_, x), errors in pairs])
        for errors, result, other in zip(common, results, others, strict=True):
            if isinstance(other, Value) and other.shape == result.value.shape:
                gap = np.asarray(other.data - result.value.data)
                errors[number] = np.where(arrays.isfinite(gap), gap, 0.0)
    found = []
    for result, errors in zip(results, common, strict=True):
        result = with_variance_of(errors, result) if correlation.adds_up else result
        found.append(replace(result, common=errors))
    return found


def with_that_of_its_total(result: Result, x: Symbol, axis: int) -> Result:
    """A row of log_softmax has one logarithm in common. Its largest element shows that error."""
    value = result.value
    if not (isinstance(value, Value) and value.size and value.ndim) or value.error.variance is None:
        return result
    least = value.error.variance.min(axis, keepdims=True)
    error = _with_its_own(x, Result(Value(least, Error(None, least))), x.number % _FOLLOWED)
    common = {
        n: np.broadcast_to(e, value.shape) + result.common.get(n, 0) for n, e in error.items()
    }
    return replace(result, common={**result.common, **common})


def with_variance_of(errors: Mapping[int, Array], result: Result) -> Result:
    if not (errors and isinstance(value := result.value, Value)):
        return result
    error = value.error + Error(None, sum(map(squared, errors.values())))
    return replace(result, value=value.with_error(error).of_terms(value.terms))


def _with_its_own(x: Symbol, result: Result, number: int | None) -> Mapping[int, Array]:
    value = result.value
    if number is None or not isinstance(value, Value) or (variance := value.error.variance) is None:
        return result.common
    # What it has in common with others is part of its variance already.
    own = variance - sum(map(squared, result.common.values()))
    signs = np.random.default_rng(x.number).choice([-1.0, 1.0], value.shape)
    error: Any = np.where((own > 0) & arrays.isfinite(np.asarray(own)), own, 0.0) ** 0.5 * signs
    return {**result.common, number: result.common.get(number, 0.0) + error}


def _moved(x: Tensor, error: Array | None) -> Tensor:
    if error is None or not isinstance(x, Value):
        return x
    return Value(x.data + error, is_complex=x.is_complex)


def _adds_up(node: Node) -> bool:
    op = operator_in(node)
    return not op.elementwise and op.accuracy is not accuracy.SELECTED


def _broadcast_by(node: Node) -> list[Symbol]:
    if not (operator_in(node).elementwise or family_in(node) in _SPREADING):
        return []
    size = math.prod(node.outputs[0].shape)
    return [
        x for x in node.operands() if x.dtype in dtypes.FLOATS and 2 * math.prod(x.shape) <= size
    ]
