"""Other graphs that are made from one: a part of it, or the same steps on other tensors."""

from collections.abc import Callable
from dataclasses import replace

from xref.base import dtypes
from xref.base.graph import Graph, Node, Symbol


def with_tensors(node: Node, change: Callable[[Symbol], Symbol]) -> Node:
    inputs = (tuple(x) if isinstance(x, list) else x for x in node.arguments(change))
    return replace(node, inputs=tuple(inputs), outputs=tuple(map(change, node.outputs)))


def starting_after(graph: Graph, node: Node) -> Graph:
    """The results of this node are further inputs."""
    inputs = {**graph.inputs, **{f"tensor {x.number}": x for x in node.outputs}}
    rest = tuple(other for other in graph.nodes if other is not node)
    return replace(graph, inputs=inputs, nodes=rest).giving(*graph.outputs)


def without_unused_inputs(graph: Graph) -> Graph:
    used = {*graph.outputs, *(x for node in graph.nodes for x in node.operands())}
    return replace(graph, inputs={name: x for name, x in graph.inputs.items() if x in used})


def widened(graph: Graph, *, to_the_top: bool) -> Graph:
    """A cast to fewer than 16 bits is part of the meaning, and stays."""

    def wider(dtype: str) -> str:
        if dtype not in dtypes.INEXACT or dtypes.bits_of(dtype) < 16:
            return dtype
        once = dtypes.widened(dtype)
        return dtypes.widened(once) if to_the_top else once

    def tensor(x: Symbol) -> Symbol:
        return replace(x, dtype=wider(x.dtype))

    def step(node: Node) -> Node:
        named = {k: wider(v) for k, v in node.attrs.items() if k.endswith("dtype") and v}
        return replace(with_tensors(node, tensor), attrs={**node.attrs, **named})

    inputs = {name: tensor(x) for name, x in graph.inputs.items()}
    return Graph(graph.name, inputs, (*map(step, graph.nodes),), (*map(tensor, graph.outputs),))
