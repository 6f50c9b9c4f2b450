"""The graph of a function's gradients, made of the catalogue's `X_backward` operators."""

from collections.abc import Iterator, Sequence

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.base.graph import Graph, Node, Recorder, Recording, Symbol
from xref.errors import XrefError
from xref.graph.nodes import (
    STOP_GRADIENT,
    attributes_of,
    gradient_of,
    has_a_gradient,
    operator_in,
    takes_a_list,
)
from xref.numerics.rounding import convert

# Their gradient goes by the indices that they give, and so follows a kernel's choice among ties.
_BY_INDICES = ("topk", "sort_with_indices", "max_with_indices", "min_with_indices")
# Not one that a user's inputs have, as a gradient along the input itself may cancel.
_SEED = 0x6AD1E27


def upstream_for(graph: Graph, given: Sequence[Array] | None) -> Sequence[Array]:
    """A gradient for each floating output. With ones, many would cancel, as a softmax's does."""
    wanted = [(x.shape, x.dtype) for x in graph.outputs if x.dtype in dtypes.INEXACT]
    if not wanted:
        raise XrefError(f"{graph.name} has no floating output to differentiate")
    if given is None:
        # A lone number is kept clear of 0, and of 1, which would hide that a kernel ignores it.
        normal = np.random.default_rng(_SEED).standard_normal
        return [
            convert(np.asarray(normal(shape) if shape else 1.5), dtype) for shape, dtype in wanted
        ]
    if (found := [(x.shape, dtype_of(x)) for x in given]) != wanted:
        spelt = (", ".join(f"{dtype}{list(shape)}" for shape, dtype in x) for x in (wanted, found))
        raise XrefError("grad_outputs must be {}, not {}".format(*spelt))
    return given


def with_gradients(recording: Recording, upstream: Sequence[Array]) -> Recording:
    """Its outputs are the gradients of `differentiable`, given one for each floating output."""
    graph = recording.graph.giving(*recording.graph.outputs)
    recorder = Recorder.continuing(graph, recording.arrays, after=recording.graph)
    recorder.name, recorder.line = f"{graph.name}_backward", ""
    leaves = [graph.inputs[name] for name in recording.differentiable]
    if not leaves:
        raise XrefError(f"{graph.name} has no floating input to differentiate")
    varying = set(leaves)
    for node in graph.nodes:
        if node.op != STOP_GRADIENT and not varying.isdisjoint(node.operands()):
            varying.update(x for x in node.outputs if x.dtype in dtypes.INEXACT)
    gradients: dict[Symbol, Symbol] = {}

    def add(x: Symbol, share: Symbol) -> None:
        if x in gradients:
            (share,) = recorder.call("add", [gradients[x], share], {}, (x.shape, x.dtype))
        gradients[x] = share

    floating = [x for x in graph.outputs if x.dtype in dtypes.INEXACT]
    for x, array in zip(floating, upstream, strict=True):
        add(x, recorder.input("grad", array))
    for node in reversed(graph.nodes):
        recorder.line = node.line
        given = [x for x in node.outputs if x in gradients and x in varying]
        if given and given != [node.outputs[0]]:
            raise recorder.refusal(node.op, "xref has the gradient of its first output only")
        for x, share in _pulled_back(recorder, node, gradients[given[0]], varying) if given else ():
            if x in varying:
                add(x, share)
    outputs = [gradients.get(x) or recorder.full(0, x.dtype, x.shape) for x in leaves]
    return recorder.finish(outputs, recording.arguments)


def _pulled_back(
    recorder: Recorder, node: Node, grad: Symbol, varying: set[Symbol]
) -> Iterator[tuple[Symbol, Symbol]]:
    op, operands = operator_in(node), [*node.operands()]
    attrs, first = attributes_of(node, op), operands[0]
    if node.op == "cast":  # the frameworks pass a gradient through a rounding to float8 too
        yield first, recorder.cast(grad, first.dtype)
    elif node.op == "reshape":
        yield first, recorder.reshape(grad, first.shape)
    elif node.op == "add" and all(x.shape == grad.shape for x in operands):
        yield from ((x, grad) for x in operands)
    elif node.op in _BY_INDICES and first.shape:
        axis = attrs["axis"] % len(first.shape)
        kept = [*first.shape[:axis], -1, *first.shape[axis + 1 :]]
        kept[axis] = grad.shape[axis] if len(grad.shape) == len(kept) else 1
        tensors = [recorder.reshape(grad, kept), first, recorder.reshape(node.outputs[1], kept)]
        like = first.shape, first.dtype
        yield first, recorder.call("take_along_axis_backward", tensors, {"axis": axis}, like)[0]
    elif not has_a_gradient(op):
        raise recorder.refusal(node.op, "xref has no gradient for it")
    else:
        inputs = operands if takes_a_list(op) else node.inputs
        backward = gradient_of(op, len(inputs))
        assert backward.derivation
        places = [n for n in backward.derivation.differentiable if n < len(inputs)]
        sources = [x for n in places if isinstance(x := inputs[n], Symbol)]
        if varying.intersection(operands).difference(sources):
            why = "xref has no gradient for one of its operands; set requires_grad on the others"
            raise recorder.refusal(node.op, why)
        own = {
            name: value
            for name, value in node.attrs.items()
            if name in backward.signature.attributes
        }
        likes = [(x.shape, x.dtype) for x in sources]
        shares = recorder.call(f"{op.name}_backward", [grad, *inputs], own, *likes)
        yield from zip(sources, shares, strict=True)
