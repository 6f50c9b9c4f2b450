"""The backward pass that a function asks autograd for, as `X_backward` nodes.

It is derived from the graph and not recorded from ATen, so that the gradient of one operator is one
node, which starts from the inputs and not from results that a kernel saved.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from xref.base.graph import Node, Symbol
from xref_adapters.common.tracing import (
    is_inexact,
)
from xref_adapters.torch_adapter.tracing.builder import MARKS, TrackingBuilder

# The positions of the floating inputs for which the catalogue's `X_backward` gives no gradient.
WITHOUT_GRADIENT = {
    "batch_norm": (1, 2),
    "binary_cross_entropy": (2,),
    "binary_cross_entropy_with_logits": (2, 3),
    "copysign": (1,),
    "cross_entropy": (2,),
    "igamma": (0,),
    "igammac": (0,),
    "nll_loss": (2,),
    "poisson_nll_loss": (1,),
    "soft_margin_loss": (1,),
    "zeta": (0,),
}


def pull_back(
    graph: TrackingBuilder,
    seeds: Sequence[tuple[Symbol, Symbol]],
    inputs: Sequence[Symbol],
    opaque: Collection[Symbol],
) -> list[Symbol | None]:
    """`seeds` pairs each output with its gradient. A custom Function made the `opaque` tensors."""
    outputs = [output for output, _ in seeds]
    if graph.hides_a_gradient(outputs, inputs):
        raise graph.refusal("the gradient through a write under no_grad or to a detached tensor")
    active = graph.varying(outputs, inputs)
    path = [
        node
        for node in graph.nodes_for(outputs)
        if node.op != "stop_gradient" and not active.isdisjoint(node.operands())
    ]
    gradients: dict[Symbol, Symbol] = {}

    def add(x: Symbol, gradient: Symbol) -> None:
        if x in opaque:
            raise graph.refusal("the backward of a custom autograd.Function")
        gradients[x] = graph.apply("add", gradients[x], gradient) if x in gradients else gradient

    for output, seed in seeds:
        add(output, seed)
    for node in reversed(path):
        if any(x in gradients for x in node.outputs[1:]) or (
            node.op.endswith("_backward") and node.outputs[0] in gradients
        ):
            raise graph.refusal(f"the gradient of {node.op}")
        if node.outputs[0] in gradients:
            for x, gradient in _through(graph, node, gradients[node.outputs[0]], active):
                if x in active:
                    add(x, gradient)
    return [gradients.get(x) for x in inputs]


def _through(
    graph: TrackingBuilder, node: Node, grad: Symbol, active: Collection[Symbol]
) -> Iterator[tuple[Symbol, Symbol]]:
    x = next(node.operands())
    if node.op in ("asarray", "cast", "reshape"):
        yield x, graph.reshape(graph.cast(grad, x.dtype), x.shape)
    elif node.op == "permute_dims":
        yield x, graph.permute(grad, [*map(node.attrs["axes"].index, range(len(x.shape)))])
    elif node.op == "concat":
        axis, start = node.attrs["axis"], 0
        for piece in node.operands():
            yield piece, graph.narrow(grad, axis, start, piece.shape[axis])
            start += piece.shape[axis]
    elif node.op in ("topk", "sort_with_indices"):  # by its indices, as ties may go either way
        inputs, attrs = [grad, x, node.outputs[1]], {"axis": node.attrs["axis"]}
        yield x, graph.call("take_along_axis_backward", inputs, attrs, (x.shape, x.dtype))[0]
    else:
        # The tensors of a list of values go one by one.
        given: Sequence[Any] = [*node.operands()] if node.op == "einsum" else node.inputs
        left_out = WITHOUT_GRADIENT.get(node.op, ())
        if node.op != "copysign" and any(given[n] in active for n in left_out):
            raise graph.refusal(f"this gradient of {node.op}")
        targets = [
            x
            for n, x in enumerate(given)
            if isinstance(x, Symbol) and is_inexact(x.dtype) and n not in left_out
        ]
        operands = [grad, *(_values_of(graph, x) for x in given)]
        results = [(x.shape, x.dtype) for x in targets]
        outputs = graph.call(f"{node.op}_backward", operands, node.attrs, *results)
        yield from zip(targets, outputs, strict=True)


def _values_of(graph: TrackingBuilder, x: Any) -> Any:
    """Without the nodes that only made it a leaf."""
    while graph.op_of(x) in MARKS:
        x = next(graph.producers[x].operands())
    return x
