"""Choices by order, such as a top-k, made as an answer made them.

Where keys are equal or within a sound kernel's error of each other, any of them may be taken. All
that follows from the choice is then judged as sharply as ever, against the exact answer for the
choice that fits best. No choice is ever made that the keys do not allow.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Recorder, Symbol
from xref.errors import Invalid
from xref.graph.nodes import SORTED, attributes_of, operator_in
from xref.graph.results import Result
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.error_model import ErrorModel
from xref.numerics.rounding import widest
from xref.numerics.value import Value
from xref.spec import require

Answer: TypeAlias = Sequence[Array | None]
Evaluate: TypeAlias = Callable[[Graph, Sequence[Array]], list[Result]]

# The last output of each is the indices.
_ORDERING = (
    "topk",
    "argsort",
    "sort_with_indices",
    "argmax",
    "argmin",
    "max_with_indices",
    "min_with_indices",
)
# Each of two keys may be off by this many deviations, towards the other.
_REACH = 3.0
# The search for a choice runs the graph at most so often, and on so many elements in all.
_MOST_RUNS, _MOST_WORK, _LEAST_RUNS = 600, 1 << 26, 16


def choices_in(graph: Graph) -> list[Node]:
    used = {*graph.outputs, *(x for node in graph.nodes for x in node.operands())}
    return [
        node
        for node in graph.nodes
        if node.op in _ORDERING and next(node.operands()).shape and 0 not in node.outputs[0].shape
        if node.outputs[-1] in used or not node.attrs.get(SORTED, True)
    ]


def index_outputs(graph: Graph) -> list[bool]:
    """Whether each output is a choice's indices as they come, whose integer width is not judged."""
    indices = {node.outputs[-1] for node in graph.nodes if node.op in _ORDERING}
    return [x.dtype == "int64" and _source(graph, x) in indices for x in graph.outputs]


def broken_as_in(
    answer: Answer, graph: Graph, inputs: Sequence[Array], evaluate: Evaluate
) -> tuple[Graph, Sequence[Array], bool]:
    """The graph with its choices as further inputs, and whether all were considered."""
    traced, is_complete = graph, True
    shown = {
        node: got
        for node in choices_in(traced)
        for x, got in zip(traced.outputs, answer, strict=True)
        if got is not None and got.dtype.kind in "iu" and got.shape == x.shape
        if _source(traced, x) == node.outputs[-1]
    }
    for node in choices_in(traced):
        ranking, usual = _ranked(node, graph, inputs, evaluate)
        given = shown.pop(node, None)
        if not ranking.tied_rows(usual).any():
            continue
        graph, inputs = _with_choice_as_input(graph, inputs, node, ranking)
        if given is None:
            errors = partial(_errors, answer, dict(shown), graph, inputs[:-1], evaluate, ranking)
            chosen, has_ended = _Search(ranking, errors, most_runs(graph)).best_from(usual)
            is_complete &= has_ended
        else:
            rows = ranking.as_rows(given)
            chosen = np.where(ranking.allows(rows)[:, None], rows, usual)
        inputs = [*inputs[:-1], ranking.of_rows(chosen)]
    return graph, inputs, is_complete


def _ranked(
    node: Node, graph: Graph, inputs: Sequence[Array], evaluate: Evaluate
) -> tuple["_Ranking", Array]:
    """Its keys, and the usual choice among them."""
    with Arithmetic(Tier.FLOAT64, ErrorModel("float32", tracks_bound=False)).active():
        keys, indices = evaluate(graph.giving(next(node.operands()), node.outputs[-1]), inputs)
        ranking = _Ranking.of(node, keys)
    return ranking, ranking.as_rows(np.asarray(indices.value))


def _errors(
    answer: Answer,
    later: Mapping[Node, Array],
    graph: Graph,
    inputs: Sequence[Array],
    evaluate: Evaluate,
    ranking: "_Ranking",
    chosen: Array,
) -> Array:
    """Of each row under a choice. It fits if it allows the `later` ones that the answer shows."""
    inputs, refused = [*inputs, ranking.of_rows(chosen)], []
    for node, indices in later.items():
        if [*graph.inputs.values()][-1] in {
            x for n in graph.giving(*node.outputs).nodes for x in n.operands()
        }:
            its = _ranked(node, graph, inputs, evaluate)[0]
            refused += [~its.allows(its.as_rows(indices))] * (len(its.low) == len(chosen))
    if refused:
        return np.asarray(np.sum(refused, 0), float)
    return errors_by_row(answer, graph, inputs, evaluate, ranking.shape, ranking.axis)


@dataclass(frozen=True)
class _Ranking:
    """Rows of keys, with the sign that puts the largest first. A choice has k indices in a row."""

    low: Array
    high: Array
    shape: tuple[int, ...]  # of the keys
    axis: int
    count: int  # k
    is_ordered: bool
    is_specified: bool  # among keys that are exactly equal

    @classmethod
    def of(cls, node: Node, keys: Result) -> "_Ranking":
        attrs, value = attributes_of(node, operator_in(node)), keys.value
        numbers = value.nearest() if isinstance(value, Value) else value.astype(np.float64)
        variance = value.error.variance if isinstance(value, Value) else None
        reach = 0.0 if variance is None else np.nan_to_num(_REACH * variance**0.5, posinf=0)
        is_descending = attrs.get("largest", attrs.get("descending", "max" in node.op))
        numbers = numbers if is_descending else -numbers
        shape = numbers.shape if attrs["axis"] is not None else (numbers.size,)
        axis = (attrs["axis"] or 0) % len(shape)
        count = attrs.get("k", shape[axis] if "sort" in node.op else 1)
        low, high = (
            np.moveaxis(end.reshape(shape), axis, -1).reshape(-1, shape[axis])
            for end in (numbers - reach, numbers + reach)
        )
        is_specified = node.op != "topk" and attrs.get("stable", True)
        return cls(low, high, shape, axis, count, node.attrs.get(SORTED, True), is_specified)

    @property
    def chosen_shape(self) -> tuple[int, ...]:
        return (*self.shape[: self.axis], self.count, *self.shape[self.axis + 1 :])

    def as_rows(self, indices: Array) -> Array:
        moved = np.moveaxis(indices.reshape(self.chosen_shape), self.axis, -1)
        return moved.reshape(-1, self.count).astype(np.int64)

    def of_rows(self, rows: Array) -> Array:
        others = [size for axis, size in enumerate(self.shape) if axis != self.axis]
        return np.moveaxis(rows.reshape(*others, self.count), -1, self.axis)

    def completed(self, chosen: Array) -> Array:
        """Each row's choice, and then its other indices from the highest key down."""
        rest = self.high.copy()
        np.put_along_axis(rest, chosen, np.nan, 1)
        others = np.argsort(
            np.where(np.isnan(rest), np.inf, np.maximum(-rest, -1e308).clip(max=1e308)),
            1,
            kind="stable",
        )
        return np.concatenate([chosen, others[:, : self.shape[self.axis] - self.count]], 1)

    def allows(self, chosen: Array) -> Array:
        """The rows in which no key that comes later is clearly above one that was taken."""
        is_inside = ((chosen >= 0) & (chosen < self.low.shape[1])).all(1)
        is_distinct = (np.diff(np.sort(chosen, 1), axis=1) != 0).all(1)
        is_sound = is_inside & is_distinct & ~np.isnan(self.low).any(1)
        order = self.completed(np.where(is_sound[:, None], chosen, np.arange(self.count)))
        low, high = (np.take_along_axis(end, order, 1) for end in (self.low, self.high))
        from_here = np.maximum.accumulate(low[:, ::-1], 1)[:, ::-1]
        if not self.is_ordered:
            rest = from_here[:, self.count : self.count + 1]
            return np.asarray(is_sound & (high[:, : self.count, None] >= rest[:, None]).all((1, 2)))
        is_allowed = (high >= from_here)[:, : self.count].all(1)
        if self.is_specified:  # keys with no error that are equal keep their order
            is_exact = low == high
            is_equal = (low[:, 1:] == low[:, :-1]) & is_exact[:, 1:] & is_exact[:, :-1]
            is_allowed &= ~(is_equal & (np.diff(order, axis=1) < 0))[:, : self.count].any(1)
        return np.asarray(is_sound & is_allowed)

    def tied_rows(self, chosen: Array) -> Array:
        order = self.completed(chosen)
        low, high = (np.take_along_axis(end, order, 1) for end in (self.low, self.high))
        later = np.maximum.accumulate(high[:, ::-1], 1)[:, ::-1][:, 1:]
        is_tied = later > low[:, :-1] if self.is_specified else later >= low[:, :-1]
        return np.asarray(is_tied[:, : self.count].any(1) | (not self.is_ordered))


@dataclass
class _Search:
    """For the choice that an answer has made without showing it. All rows try a swap at once."""

    ranking: _Ranking
    errors: Callable[[Array], Array]  # of each row under a choice, or one number for all
    runs: int

    def best_from(self, chosen: Array) -> tuple[Array, bool]:
        runs = self.runs
        errors: Array = self.errors(chosen)
        order = self.ranking.completed(chosen)
        is_better = True
        while is_better:
            is_better = False
            for first, second in self._swaps(order):
                other: Array = order.copy()
                other[:, [first, second]] = order[:, [second, first]]
                allowed = self.ranking.allows(other[:, : self.ranking.count])
                allowed &= errors.reshape(-1) > 0
                # Where the rows' errors cannot be told apart, they take turns.
                groups = (
                    [allowed]
                    if errors.ndim
                    else [np.arange(allowed.size) == n for n in np.flatnonzero(allowed)]
                )
                for rows in filter(np.any, groups):
                    if (runs := runs - 1) < 0:
                        return order[:, : self.ranking.count], False
                    tried = self.errors(
                        np.where(rows[:, None], other, order)[:, : self.ranking.count]
                    )
                    gains = np.asarray(rows & (tried < errors))
                    order[gains], errors = (
                        other[gains],
                        np.where(gains if errors.ndim else gains.any(), tried, errors),
                    )
                    is_better |= bool(gains.any())
        return order[:, : self.ranking.count], True

    def _swaps(self, order: Array) -> Iterator[tuple[int, int]]:
        """The pairs of ranks whose keys are near each other in some row."""
        ranking = self.ranking
        for first in range(ranking.count):
            low, high = (np.take_along_axis(end, order, 1) for end in (ranking.low, ranking.high))
            is_near = np.asarray((high >= low[:, first, None]).any(0))
            is_near[: ranking.count] |= not ranking.is_ordered
            yield from ((first, int(n)) for n in np.flatnonzero(is_near) if n > first)


def most_runs(graph: Graph) -> int:
    work = sum(math.prod(x.shape) for x in graph.producers)
    return min(_MOST_RUNS, max(_MOST_WORK // max(work, 1), _LEAST_RUNS))


def errors_by_row(
    answer: Answer,
    graph: Graph,
    inputs: Sequence[Array],
    evaluate: Evaluate,
    shape: tuple[int, ...],
    axis: int,
) -> Array:
    """For the rows along an axis of this shape, if an output has them too; or else one number."""
    try:
        outputs = _squared_errors(answer, graph, inputs, evaluate)
    except Invalid:
        return np.asarray(np.inf)
    others = (*shape[:axis], *shape[axis + 1 :])
    rows, by_rows = math.prod(others), []
    for squares in outputs if others else ():
        if (
            squares.ndim == len(shape)
            and (*squares.shape[:axis], *squares.shape[axis + 1 :]) == others
        ):
            by_rows.append(squares.sum(axis).reshape(-1))
        elif squares.shape == others or (
            axis == len(shape) - 1 and rows in np.cumprod(squares.shape)
        ):
            by_rows.append(squares.reshape(rows, -1).sum(1))
    return np.asarray(sum(by_rows) if by_rows else sum(squares.sum() for squares in outputs))


def _squared_errors(
    answer: Answer, graph: Graph, inputs: Sequence[Array], evaluate: Evaluate
) -> list[Array]:
    """Of each output that is given, against its usual size. Raises `Invalid` for another shape."""
    with Arithmetic(Tier.FLOAT64, without_errors("float32")).active():
        values = (result.value for result in evaluate(graph, inputs))
        exact = [x.nearest() if isinstance(x, Value) else x for x in values]
    squares = []
    for want, given in zip(exact, answer, strict=True):
        if given is not None:
            require(given.shape == want.shape, "another shape")
            got = widest(given)
            gaps = np.where(got == want, 0, np.nan_to_num(np.abs(got - want), nan=np.inf))
            size = np.abs(got[np.isfinite(got)]).sum() / max(got.size, 1)
            squares.append(np.minimum(gaps / (size or 1), 1e3) ** 2)
    return squares


def _source(graph: Graph, x: Symbol) -> Symbol:
    """The integers that x is a copy of, in another shape or width."""
    while (node := graph.producers.get(x)) and node.op in ("cast", "reshape"):
        if x.dtype not in dtypes.INTEGERS:
            break
        x = next(node.operands())
    return x


def _with_choice_as_input(
    graph: Graph, inputs: Sequence[Array], node: Node, ranking: _Ranking
) -> tuple[Graph, Sequence[Array]]:
    recorder = Recorder.continuing(replace(graph, nodes=()), inputs, after=graph)
    recorder.line, keys = node.line, next(node.operands())
    chosen = recorder.input("choice", np.zeros(ranking.chosen_shape, np.int64))
    picked = recorder.call(
        "take_along_axis",
        [recorder.reshape(keys, ranking.shape), chosen],
        {"axis": ranking.axis},
        (chosen.shape, keys.dtype),
    )
    recording = recorder.finish(graph.outputs, 0)
    copies = [
        Node("reshape", (source,), {"shape": [*x.shape]}, (x,), node.line)
        for source, x in zip((chosen, *picked), node.outputs[::-1], strict=False)
    ]
    place = graph.nodes.index(node)
    nodes = (*graph.nodes[:place], *recording.graph.nodes, *copies, *graph.nodes[place + 1 :])
    return replace(recording.graph, nodes=nodes), recording.arrays
