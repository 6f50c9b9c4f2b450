"""For a function, `out_dtype` is a cast of what it returns."""

from dataclasses import replace

from xref.base import dtypes
from xref.base.graph import Graph, Node, Symbol
from xref.records.out_dtype import OutDtype, for_each_output

AFTERWARDS = "out_dtype"  # stands for the line of such a cast


def with_casts(graph: Graph, out_dtype: OutDtype, written: int = 0) -> Graph:
    """Of several outputs, one dtype goes to those of floats, or to all if there are none.

    The last `written` outputs are inputs that it changes, which keep their dtypes.
    """
    returned = graph.outputs[: len(graph.outputs) - written]
    is_float = [x.dtype in dtypes.INEXACT for x in returned]
    targets = for_each_output(out_dtype, is_float if any(is_float) else [True] * len(is_float))
    first = max(x.number for x in (*graph.inputs.values(), *graph.producers)) + 1
    nodes, outputs = [*graph.nodes], [*graph.outputs]
    for n, (x, dtype) in enumerate(zip(returned, targets, strict=True)):
        if dtype and dtype != x.dtype:
            outputs[n] = Symbol(first + n, x.shape, dtype)
            nodes.append(Node("cast", (x,), {"dtype": dtype}, (outputs[n],), AFTERWARDS))
    return replace(graph, nodes=tuple(nodes), outputs=tuple(outputs))
