"""An adapter's routes for an operator, and the request that runs one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from xref.adapter import OUT_DTYPE
from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.base.graph import Graph, Node
from xref.engine.rewrites import Rewrite
from xref.errors import Invalid
from xref.graph import steps
from xref.graph.nodes import operator_in
from xref.numerics.rounding import convert
from xref.ops import catalogue
from xref.records.out_dtype import OutDtype, names_in
from xref.runtime.messages import Handshake, RunRoute
from xref.runtime.wire import Tensor
from xref.spec import Operator
from xref.spec.problem import Problem

_CAST_FIRST = "casts the inputs to a dtype that is wide enough, and the result to out_dtype"


@dataclass(frozen=True)
class Binding:
    """One of the adapter's routes, perhaps that of the operator which this one derives from."""

    name: str
    why: str
    op: str
    number: int
    derive: str | None = None
    casts_first: bool = False  # and its results afterwards, for a case with `out_dtype`
    # Of a graph: those to try in turn for each node, and for a cast.
    nodes: tuple[tuple["Binding", ...], ...] = ()
    casts: tuple["Binding", ...] = ()

    @property
    def is_composite(self) -> bool:
        has_one = any(own[0].is_composite for own in self.nodes)
        return self.name == "composite" or self.casts_first or has_one


@dataclass(frozen=True)
class Step:
    """A binding and the workarounds around it."""

    binding: Binding
    rewrites: Sequence[Rewrite] = ()
    bit_view: bool = False
    mode: str | None = None


def bindings_of(op: Operator, handshake: Handshake, out_dtype: OutDtype = None) -> list[Binding]:
    plain = _plain_bindings(op, handshake)
    if not out_dtype:
        return plain
    key = op.name + OUT_DTYPE
    routes = handshake.routes.get(key, ()) if isinstance(out_dtype, str) else ()
    own = [Binding(name, why, key, number) for number, (name, why) in enumerate(routes)]

    def casting_first(binding: Binding) -> Binding:
        name = "cast_first" if binding.name == "native" else f"{binding.name}+cast_first"
        return replace(binding, name=name, why=_CAST_FIRST, casts_first=True)

    return [*own, *map(casting_first, plain)]


def _plain_bindings(op: Operator, handshake: Handshake) -> list[Binding]:
    def bound(name: str) -> list[tuple[int, Sequence[str]]]:
        return list(enumerate(handshake.routes.get(name, ())))

    if op.graph:
        return _of_graph(op.graph, handshake)
    own = [Binding(name, why, op.name, number) for number, (name, why) in bound(op.name)]
    if op.derivation is None:
        return own
    base, way = op.derivation.base.name, op.derivation.way
    if way == "foreach":
        why = f"calls {base} on each tensor"
        return own + [Binding("composite", why, base, n, way) for n, _ in bound(base)]
    if not handshake.has_autodiff:
        return own
    return own + [Binding(name, why, base, n, way) for n, (name, why) in bound(base)]


def _of_graph(graph: Graph, handshake: Handshake) -> list[Binding]:
    nodes = tuple(tuple(bindings_of(operator_in(node), handshake)) for node in graph.nodes)
    if not all(nodes):
        return []
    casts = tuple(bindings_of(catalogue.find("cast"), handshake))
    first = Binding("graph", "", graph.name, 0, nodes=nodes, casts=casts)
    others = tuple(own[1:] + own[:1] for own in nodes)
    why = "takes the adapter's next route for each step that has one"
    return [first] + [replace(first, name="composite", why=why, nodes=others)] * (others != nodes)


def node_without_route(graph: Graph, handshake: Handshake) -> Node | None:
    return next((n for n in graph.nodes if not bindings_of(operator_in(n), handshake)), None)


def in_one_dtype(problem: Problem) -> Problem:
    """Where a composition promoted would depend on the order in which the adapter wrote it."""
    if problem.op.is_foreach or problem.keeps_dtypes:
        return problem
    try:
        typing = problem.typing()
    except Invalid:
        return problem
    dtype = typing.common if problem.op.works_in else typing.working
    return problem.with_data(lambda array: convert(array, dtype))


def _cast_first(problem: Problem) -> Problem:
    try:
        own = problem.typing().working
    except Invalid:
        return problem
    working = [problem.working_for(own, name) for name in names_in(problem.out_dtype)]
    has_floats = any(dtype_of(array) in dtypes.INEXACT for array in problem.data())

    def wider(array: Array) -> Array:
        dtype = dtype_of(array)
        if has_floats and (dtype not in dtypes.INEXACT or working == [own]):
            return array  # such integers are codes, and are not promoted
        return convert(array, dtypes.promote([dtype, *working]))

    return problem.with_data(wider) if problem.op.widens else problem


def as_given_to(binding: Binding, problem: Problem) -> Problem:
    problem = _cast_first(problem) if binding.casts_first else problem
    return in_one_dtype(problem) if binding.name.split("+")[0] == "composite" else problem


def request_for(step: Step, problem: Problem) -> RunRoute:
    problem, graph = as_given_to(step.binding, problem), problem.op.graph
    call = {"graph": _graph(step.binding, graph)} if graph else _route(step.binding, problem)
    tensors = [Tensor.of(array) for _, array in problem.tensors()]
    return RunRoute(**call, tensors=tensors, bit_view=step.bit_view, mode=step.mode)


def _route(binding: Binding, problem: Problem) -> dict[str, Any]:
    """The fields of a `RunRoute` that do not depend on the data."""
    positions, derivation = count(), problem.op.derivation
    differentiable = derivation.differentiable if derivation else ()
    own_way = binding.op.endswith(OUT_DTYPE)
    return {
        "op": binding.op,
        "route": binding.number,
        "arguments": problem.arguments(lambda parameter, array: next(positions)),
        "attrs": problem.passed_attrs | ({"out_dtype": problem.out_dtype} if own_way else {}),
        "derive": binding.derive,
        "differentiable": [n for n in differentiable if problem.inputs[n + 1] is not None],
    }


def _graph(binding: Binding, graph: Graph) -> dict[str, Any]:
    def routes(node: Node, bindings: Sequence[Binding]) -> list[dict[str, Any]]:
        step = steps.NodeStep(node, None)
        problem = Problem(step.op, tuple(step.nested(step.operands)), step.attrs)
        return [_route(each, problem) for each in bindings]

    nodes = [
        {
            "operands": [x.number for x in node.operands()],
            "results": [(x.number, x.dtype) for x in node.outputs],
            "routes": routes(node, bindings),
        }
        for node, bindings in zip(graph.nodes, binding.nodes, strict=True)
    ]
    any_tensor = graph.outputs[:1]
    return {
        "inputs": [x.number for x in graph.inputs.values()],
        "nodes": nodes,
        "outputs": [x.number for x in graph.outputs],
        "casts": routes(Node("cast", any_tensor, {"dtype": "bool"}, any_tensor), binding.casts),
    }
