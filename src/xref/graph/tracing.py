"""From a user's function to a case."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.base.frameworks import TRACERS, tracer_named
from xref.base.graph import Graph, Recording, Symbol, Tracer, leaves
from xref.errors import Invalid, XrefError
from xref.graph.nodes import SORTED
from xref.graph.operator import operator_of
from xref.numerics.rounding import widest
from xref.ops import catalogue
from xref.oracle import expect
from xref.records.case import Argument, Case, Input
from xref.spec.problem import Problem


def tracer_for(*things: Any) -> Tracer:
    """That of the framework that a function or its arguments belong to."""
    given = [*leaves(things)]
    packages = {kind.__module__.partition(".")[0] for x in given for kind in type(x).__mro__}
    for framework in TRACERS:
        if framework in sys.modules and any(name.startswith(framework) for name in packages):
            tracer = tracer_named(framework)
            if any(map(tracer.owns, given)):
                return tracer
    return tracer_named("numpy")


def record(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Recording:
    return tracer_for(function, args, kwargs).trace(function, args, kwargs)


def case_of(recording: Recording, *, as_graph: bool = False) -> Case:
    """One call of an operator is that operator's own case, unless it is wanted `as_graph`."""
    _check_guards(recording)
    case = _case(recording, *recording.graph.outputs)
    if recording.guards and case.graph:
        digest = digest_of(x.array for x in case.tensors() if x.array is not None)
        return replace(case, graph=replace(case.graph, digest=digest))
    return case if as_graph else _of_one_call(case) or case


def digest_of(arrays: Iterable[Array]) -> str:
    """Of their values, in whichever dtype."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(widest(array).tobytes())
    return digest.hexdigest()


def _case(recording: Recording, *outputs: Symbol) -> Case:
    graph = recording.graph.giving(*outputs)
    used = {*outputs, *(x for node in graph.nodes for x in node.operands())}
    pairs = enumerate(zip(graph.inputs.items(), recording.arrays, strict=True))
    kept = [pair for number, pair in pairs if number < recording.arguments or pair[0][1] in used]
    graph = replace(graph, inputs=dict(named for named, _ in kept))
    inputs = tuple(Input(array.shape, dtype_of(array), array=array) for _, array in kept)
    return Case(graph.name, inputs, graph=graph)


def _of_one_call(case: Case) -> Case | None:
    assert case.graph
    graph: Graph = case.graph
    if len(graph.nodes) != 1 or (node := graph.nodes[0]).outputs != graph.outputs:
        return None
    op = catalogue.operators().get(node.op)
    floats = {x.dtype for x in (*node.operands(), *node.outputs) if x.dtype in dtypes.INEXACT}
    # With one floating dtype, the operator's rules for dtypes are the same as the function's.
    if not op or SORTED in node.attrs or len(floats) != 1 or not floats <= {*op.dtypes}:
        return None
    given = dict(zip(graph.inputs.values(), case.inputs, strict=True))
    pairs = zip(op.signature.tensors, node.arguments(lambda x: x), strict=False)
    data = [x for p, one in pairs if p.role.is_data for x in leaves([one]) if x]
    if not data or {x.dtype for x in data} != floats:
        return None
    inputs: list[Argument] = [
        tuple(x) if isinstance(x, list) else x for x in node.arguments(given.get)
    ]
    return Case(node.op, tuple(inputs), node.attrs)


def _check_guards(recording: Recording) -> None:
    """A value that Python read is the framework's, and no truth unless it is the exact one too."""
    if not recording.guards:
        return
    case = _case(recording, *(guard.symbol for guard in recording.guards))
    arrays: list[Any] = [tensor.array for tensor in case.tensors()]
    try:
        outputs = expect(Problem(operator_of(case), tuple(arrays), {})).outputs
    except Invalid as invalid:
        raise XrefError(f"invalid case: {invalid}") from None
    for guard, exact in zip(recording.guards, outputs, strict=True):
        ours, read = exact.array.reshape(-1), np.asarray(guard.value).reshape(-1)
        if ours.size != read.size or not ((ours == read) | ((ours != ours) & (read != read))).all():
            raise XrefError(
                f"{guard.line}: {case.op} reads a number out of a tensor, and the framework's is "
                "not the exact one; keep it in a tensor, or pass it as an argument"
            )
