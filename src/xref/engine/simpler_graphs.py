"""The moves that shrink a case with a graph: smaller tensors, and fewer steps."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from xref.base.arrays import Array, dtype_of
from xref.base.graph import Graph, Node, Symbol
from xref.base.limits import ELEMENTS
from xref.engine.inputs import materialise
from xref.engine.scaled_attributes import scaled_attributes
from xref.errors import Invalid, XrefError
from xref.graph.editing import starting_after, with_tensors, without_unused_inputs
from xref.graph.indices import index_limit
from xref.graph.nodes import SORTED, operator_in
from xref.graph.precision import precisions_of
from xref.graph.values import MOST_ELEMENTS, elements_in, results_of, values_in
from xref.records.case import Argument, Case, Input


def resized(case: Case, sizes: Mapping[int, int]) -> Case | None:
    """Each size stands for the same one throughout. None if the steps cannot follow the change."""
    assert case.graph
    graph, arrays = case.graph, materialise(case).data()
    cut = [np.asarray(x[tuple(slice(sizes.get(n, n)) for n in x.shape)]) for x in arrays]
    with suppress(Invalid, ValueError, LookupError):
        # Indices must stay within the axes that have become shorter.
        limits = [index_limit(graph, x) for x in graph.inputs.values()]
        cut = [
            np.asarray(array % max(sizes[limit], 1), array.dtype)
            if limit and limit in sizes and array.dtype.kind in "iu"
            else array
            for array, limit in zip(cut, limits, strict=True)
        ]
        return _following(graph, cut, sizes, case)
    return None


def _following(graph: Graph, inputs: Sequence[Array], sizes: Mapping[int, int], case: Case) -> Case:
    precisions, old = precisions_of(graph), dict(zip(graph.inputs.values(), inputs, strict=True))
    new = {x: replace(x, shape=array.shape) for x, array in old.items()}
    values, nodes = {new[x]: array for x, array in old.items()}, []
    for node in graph.nodes:
        step = with_tensors(node, lambda x: new.get(x, x))
        step = replace(step, attrs=_attributes(node, step, sizes))
        results = results_of(step, precisions.get(node.outputs[0]), values)
        for x, array in zip(node.outputs, results, strict=True):
            new[x] = replace(x, shape=array.shape)
            values[new[x]] = array
        nodes.append(replace(step, outputs=tuple(new[x] for x in node.outputs)))
    named = {name: new[x] for name, x in graph.inputs.items()}
    outputs = tuple(new[x] for x in graph.outputs)
    return _case(case, Graph(graph.name, named, tuple(nodes), outputs), values)


def _attributes(node: Node, step: Node, sizes: Mapping[int, int]) -> dict[str, Any]:
    """Those of `node`, for the operands of `step`."""
    before, after = (next((x.shape for x in n.operands()), ()) for n in (node, step))
    if node.op == "reshape":
        return {"shape": _reshaped(node.outputs[0].shape, math.prod(after), sizes)}
    if node.op == "arange" and (count := sizes.get(node.outputs[0].shape[0])):
        start = node.attrs["start"] if node.attrs.get("stop") is not None else 0
        return {**node.attrs, "start": start, "stop": start + count * node.attrs.get("step", 1)}
    op = operator_in(node)
    attrs = op.signature.read_attributes({k: v for k, v in node.attrs.items() if k != SORTED})
    scaled = scaled_attributes(op, attrs, lambda n: sizes.get(n, n), ELEMENTS.value, before, after)
    if "k" in scaled and node.op == "topk":
        scaled["k"] = min(scaled["k"], after[scaled.get("axis", -1)])
    return {**node.attrs, **scaled}


def _reshaped(shape: Sequence[int], elements: int, sizes: Mapping[int, int]) -> list[int]:
    """An axis that joins or splits others takes up what they lose."""
    new = [sizes.get(size, size) for size in shape]
    for axis in sorted(range(len(new)), key=lambda axis: (shape[axis] in sizes, -shape[axis])):
        others = math.prod(new[:axis] + new[axis + 1 :])
        if math.prod(new) != elements and others and elements % others == 0:
            new[axis] = elements // others
    return new


def _values(case: Case) -> Mapping[Symbol, Array]:
    """Of every tensor, or of none if they cannot be had."""
    with suppress(Invalid, XrefError):
        if (
            case.graph
            and elements_in(case.graph, data := materialise(case).data()) <= MOST_ELEMENTS
        ):
            return values_in(case.graph, data, rounded=True)
    return {}


def single_steps(case: Case) -> Iterator[Case]:
    """Each as its operator's own case, on the operands that it has in the graph."""
    values = _values(case)
    for node in case.graph.nodes if case.graph and values else ():
        arguments: list[Argument] = [
            tuple(x) if isinstance(x, list) else x
            for x in node.arguments(lambda x: _input(values[x]))
        ]
        attrs = {name: value for name, value in node.attrs.items() if name != SORTED}
        yield Case(operator_in(node).name, tuple(arguments), attrs)


def parts_of(case: Case) -> Iterator[Case]:
    """The first steps alone, and then the last ones."""
    if not ((graph := case.graph) and (values := _values(case))):
        return
    for node in graph.nodes:
        yield _case(case, graph.giving(*node.outputs), values)
    for node in reversed(graph.nodes):
        if (rest := starting_after(graph, node)).nodes:
            yield _case(case, rest, values)


def _case(case: Case, graph: Graph, values: Mapping[Symbol, Array]) -> Case:
    graph = replace(without_unused_inputs(graph), is_from_a_file=False)
    return replace(
        case, graph=graph, inputs=tuple(_input(values[x]) for x in graph.inputs.values())
    )


def _input(array: Array) -> Input:
    return Input(array.shape, dtype_of(array), array=np.array(array, order="C"))
