"""A graph as an `Operator`, which the oracle and the judge take as any other."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Symbol
from xref.errors import XrefError
from xref.graph import codes, jumps, masks, ties
from xref.graph.correlation import correlations_of
from xref.graph.disturbed import sound_runs_as_far_as
from xref.graph.nodes import attributes_of, operator_in
from xref.graph.out_dtype import with_casts
from xref.graph.plan import Plan
from xref.graph.precision import StepPrecision, precisions_of
from xref.graph.replay import Replay, in_one_piece
from xref.graph.results import Result
from xref.graph.steps import NodeStep
from xref.numerics.arithmetic import current
from xref.numerics.codes import Coding
from xref.numerics.error_model import Error
from xref.numerics.value import Value
from xref.ops import catalogue
from xref.oracle import tiles
from xref.oracle.tiles import Region, whole
from xref.records.case import Case, Input
from xref.spec import Operator, Output, accuracy, cases, require
from xref.spec.problem import Problem
from xref.spec.signature import Parameter, Role, Signature
from xref.spec.tiling import Part, Spans, Tiling, numbered

# Through many steps a worst case grows without limit, and is then no use as a bound.
_MOST_DEVIATIONS = 64
_MANY_NODES, _FEW_OUTPUTS = 100, 4


def operator_of(case: Case) -> Operator:
    """That of a checked case: its graph's, or the catalogue's."""
    if case.graph is None:
        return catalogue.find(case.op)
    return _operator_of(json.dumps(case.graph.to_json()))


def checked_graph(case: Case) -> Case:
    """Raises `XrefError` if the case does not fit its graph."""
    assert case.graph
    if case.out_dtype:
        case = replace(case, graph=with_casts(case.graph, case.out_dtype), out_dtype=None)
    assert case.graph
    graph, op = case.graph, operator_of(case)
    given = [*zip(graph.inputs.items(), case.inputs, strict=False)]
    for (name, symbol), tensor in given:
        if isinstance(tensor, Input) and tensor.dtype not in ("", symbol.dtype):
            raise XrefError(
                f"{graph.name} was traced with {name} in {symbol.dtype}, not {tensor.dtype}"
            )
    typed = (replace(x, dtype=s.dtype) if isinstance(x, Input) else x for (_, s), x in given)
    return cases.completed(op, replace(case, inputs=(*typed, *case.inputs[len(given) :])))


@lru_cache(maxsize=16)
def _operator_of(written: str) -> Operator:
    """Equal graphs have one operator, by which the oracle knows what it has worked out before."""
    graph = Graph.from_json(json.loads(written))
    for node in graph.nodes:
        _check(node)
    return _operator_for(graph, precisions_of(graph))


def _operator_for(graph: Graph, precisions: Mapping[Symbol, StepPrecision]) -> Operator:
    unrounded, priced, codings = codes.unrounded(graph, precisions)
    op = _Program(unrounded, priced, ties.index_outputs(graph), codings).operator
    if not any(codings):
        return op

    def with_scales_of(problem: Problem, answer: Sequence[Array | None]) -> Problem | None:
        if not (found := codes.with_scales_of(answer, graph, precisions)):
            return None
        posed = replace(_operator_for(*found[:2]), with_scales_of=None)
        return replace(problem, op=posed, inputs=(*problem.inputs, *found[2]))

    return replace(op, graph=graph, with_scales_of=with_scales_of)


def _check(node: Node) -> None:
    op = operator_in(node)
    try:
        stand_ins = [
            tuple(x) if isinstance(x, list) else x
            for x in node.arguments(lambda x: Input(x.shape, x.dtype))
        ]
        cases.completed(op, Case(op.name, tuple(stand_ins), attributes_of(node, op)))
    except XrefError as error:
        raise XrefError(f"{node.line or 'the graph'}: {node.op}: {error}") from None
    is_complex = any(x.dtype in dtypes.COMPLEX for x in node.operands())
    if is_complex and "complex64" not in (op.derivation.base if op.derivation else op).dtypes:
        raise XrefError(f"{node.line or 'the graph'}: xref has no complex answer for {node.op}")
    if not node.outputs:
        raise XrefError(f"{node.line or 'the graph'}: {node.op} has no outputs")


@dataclass(frozen=True)
class _Region:
    """Stands among a tile's attributes, since the tile takes its inputs whole."""

    replay: Replay
    region: Region


@dataclass(frozen=True)
class _Program:
    graph: Graph
    precisions: Mapping[Symbol, StepPrecision]
    indices: Sequence[bool]  # whether each output is an index
    codings: Sequence[Coding | None]  # of each output that stands for its codes
    shared: Replay | None = None  # of a longer graph, if this is one output of that

    @cached_property
    def operator(self) -> Operator:
        graph = self.graph
        plain = (x for x, coding in zip(graph.outputs, self.codings, strict=True) if not coding)
        is_double = any(dtypes.real_part(x.dtype) == "float64" for x in plain)
        return Operator(
            name=graph.name,
            definition=f"The function {graph.name}, as it was traced.",
            formula=self._formula,
            signature=Signature(tuple(Parameter(name, Role.RAW) for name in graph.inputs), {}),
            accuracy=accuracy.PROPAGATED,
            samples=(),
            dtypes=dtypes.ALL,
            works_in=lambda common, attrs: "float64" if is_double else "float32",
            widens=False,
            tiling=self._tiling,
            graph=graph,
            split=self._split,
            sound_runs=None if any(self.codings) else self._sound_runs,
            with_ties_of=self._with_ties_of if self._has_choices else None,
        )

    @cached_property
    def _steps(self) -> list[NodeStep]:
        graph, correlations = self.graph, correlations_of(self.graph)
        scales = codes.scales_in(graph, self.codings)
        return [
            NodeStep(
                n,
                self.precisions.get(n.outputs[0]),
                correlations.get(n),
                masks.hides(graph, n),
                scales.get(n),
            )
            for n in graph.nodes
        ]

    @cached_property
    def _each_output(self) -> list[Operator]:
        return self._operators_of_outputs(None)

    def _operators_of_outputs(self, shared: Replay | None) -> list[Operator]:
        return [
            _Program(self.graph.giving(x), self.precisions, [is_index], [coding], shared).operator
            for x, is_index, coding in zip(
                self.graph.outputs, self.indices, self.codings, strict=True
            )
        ]

    def _replay(self, inputs: Sequence[Array], *, for_all: bool = False) -> Replay | None:
        if not Plan.is_possible(self.graph, inputs):
            return None
        return self.shared or Replay(
            self.graph, Plan(self.graph, self._steps, inputs), for_all=for_all
        )

    def results(self, inputs: Sequence[Array]) -> list[Result]:
        replay = self._replay(inputs) if self._may_be_large else None
        if replay is None or (replay.plan.peak <= tiles.TILE and not self.shared):
            return in_one_piece(self.graph, self._steps, inputs)
        require(not current().mistake, "it is too large to be run again with each mistake")
        return [replay.region(x, whole(x.shape), inputs) for x in self.graph.outputs]

    @cached_property
    def _may_be_large(self) -> bool:
        tensors = (*self.graph.inputs.values(), *self.graph.producers)
        return max(math.prod(x.shape) for x in tensors) ** 2 > tiles.TILE

    def _formula(self, *inputs: Array, tile: _Region | None = None) -> list[Output]:
        if any(x.dtype == "bool" for x in self.graph.outputs):
            current().trace.reads_errors = True
        if tile:
            results = [tile.replay.region(self.graph.outputs[0], tile.region, inputs)]
        else:
            results = self.results(inputs)
        outputs = zip(
            map(_output, results, self.graph.outputs, self.indices), self.codings, strict=True
        )
        return [codes.as_codes(output, coding) if coding else output for output, coding in outputs]

    def _split(self, problem: Problem) -> list[Problem] | None:
        """A large graph's outputs are cut in different ways, so each is a problem of its own."""
        if len(self.graph.outputs) < 2 or not self._may_be_large:
            return None
        # Each of a model's many gradients would otherwise go through the whole model again.
        is_long = len(self.graph.nodes) > _MANY_NODES and len(self.graph.outputs) > _FEW_OUTPUTS
        shared = self._replay(problem.data(), for_all=True) if is_long else None
        ops = self._operators_of_outputs(shared) if shared else self._each_output
        return [replace(problem, op=op) for op in ops]

    def _tiling(self, *inputs: Array) -> Tiling | None:
        (result, *others), replay = self.graph.outputs, self._replay(inputs)
        if others or not replay or result not in replay.plan.places or 0 in result.shape:
            return None
        plan, labels = replay.plan, [str(label) for label in numbered(len(result.shape))]

        def adjust(part: Part, spans: Spans) -> Part:
            region = (spans.get(*pair) for pair in zip(labels, whole(result.shape), strict=True))
            return part.with_attrs(tile=_Region(replay, tuple(region)))

        def extents(budget: int) -> dict[str, int]:
            # No small part of a long function's result is much cheaper than a tile.
            budget = budget if len(self.graph.nodes) <= _MANY_NODES else max(budget, tiles.TILE)
            found = plan.extents(result, result.shape, budget)
            return {a: found[axis] for axis, a in enumerate(labels) if result.shape[axis] > 1}

        def steps(sizes: Mapping[str, int]) -> float:
            by_axis: Any = {labels.index(label): size for label, size in sizes.items()}
            return plan.peak_in(result, by_axis)

        lengths = dict(zip(labels, result.shape, strict=True))
        return Tiling([], [labels], 0, lengths, adjust, labels, extents=extents, steps=steps)

    def _sound_runs(
        self, problem: Problem, answer: Sequence[Array | None], precision: str | None
    ) -> list[list[Array | None]]:
        graph = self.graph
        # A run that jumps at random hides faults, which a short function is judged sharply for.
        has_jumps = any(jumps.has_jumps(operator_in(node)) for node in graph.nodes)
        if (has_jumps or self._has_choices) and len(graph.nodes) <= _MANY_NODES:
            return []
        return sound_runs_as_far_as(answer, graph, problem.data(), precision)

    @cached_property
    def _has_choices(self) -> bool:
        return bool(ties.choices_in(self.graph) or masks.masks_in(self.graph))

    def _with_ties_of(
        self, problem: Problem, answer: Sequence[Array | None]
    ) -> tuple[Problem, bool] | None:
        def evaluate(graph: Graph, inputs: Sequence[Array]) -> list[Result]:
            precisions = {**precisions_of(graph), **self.precisions}
            return _Program(graph, precisions, (), ()).results(inputs)

        graph, inputs, are_chosen = ties.broken_as_in(answer, self.graph, problem.data(), evaluate)
        graph, inputs, are_decided = masks.decided_as_in(answer, graph, inputs, evaluate)
        if graph is self.graph:
            return None
        op = _Program(
            graph, {**precisions_of(graph), **self.precisions}, self.indices, self.codings
        ).operator
        return Problem(
            replace(op, with_ties_of=None), tuple(inputs), {}
        ), are_chosen and are_decided


def _output(result: Result, symbol: Symbol, is_index: bool) -> Output:
    value, is_open, customary = result.value, result.open, result.customary
    if isinstance(value, Value):
        bound, variance = value.error.bound, None
        if bound is not None and (variance := value.error.variance) is not None:
            most = variance**0.5 * _MOST_DEVIATIONS
            value = value.with_error(Error(np.where(bound < most, bound, most), variance))
    elif result.ends and symbol.dtype == "bool":
        is_open = _either(is_open, result.ends[0] != result.ends[1])
    elif result.ends:
        value = jumps.as_float(result)
    return Output(
        value,
        open=False if is_open is None else is_open,
        customary=False if customary is None else customary,
        dtype=symbol.dtype,
        is_index=is_index,
    )


def _either(first: Array | None, second: Array) -> Array:
    return second if first is None else np.asarray(first | second)
