"""Gathers, scatters and subscripts."""

from typing import Any

import numpy as np

from xref.base.graph import Symbol
from xref_adapters.torch_adapter.tracing.aten.call import Call, Rules, direct, each, held

_REDUCTIONS = {"add": "sum", "multiply": "prod"}


def _subscript(call: Call) -> tuple[list[int], list[Symbol], int]:
    """The axes with the indexed ones first, the indices, and where the result has their axes."""
    axes: list[int] = []
    indices: list[Symbol] = []
    axis = 0
    for index, tensor in zip(call["indices"], call.arguments["indices"], strict=True):
        found = [] if index is None else [index]
        if index is not None and index.dtype in ("bool", "uint8"):
            found = [*call.graph.nonzero(index, int(tensor.count_nonzero()))]
        axes += range(axis, axis + len(found))
        indices += found
        axis += len(found) or 1
    others = [axis for axis in range(len(call.x.shape)) if axis not in axes]
    adjacent = axes[-1] - axes[0] == len(axes) - 1
    return axes + others, [call.operand(x, "int64") for x in indices], axes[0] if adjacent else 0


def _picked(x: Symbol, indices: list[Symbol], place: int) -> tuple[list[int], list[int]]:
    """The shape of x[indices], and the order of axes that moves the indices' to their place."""
    common = np.broadcast_shapes(*(index.shape for index in indices))
    shape = [*common, *x.shape[len(indices) :]]
    axes, count = [*range(len(shape))], len(common)
    return shape, axes[count : count + place] + axes[:count] + axes[count + place :]


def _index(call: Call) -> Any:
    graph, given = call.graph, call["indices"]
    if len(given) == 1 and given[0].dtype == "bool" and given[0].shape == call.x.shape:
        return call.node("masked_select", [call.x, given[0]])
    axes, indices, place = _subscript(call)
    if len(indices) == 1:
        return call.node("take", [call.x, indices[0]], axis=axes[0])
    x = graph.permute(call.x, axes)
    shape, order = _picked(x, indices, place)
    return graph.permute(graph.call("index", [x, indices], {}, (shape, x.dtype))[0], order)


def _index_put(call: Call) -> Any:
    graph, x, given, values = call.graph, call.x, call["indices"], call.operand(call["values"])
    if len(given) == 1 and given[0].dtype == "bool" and not values.shape and not call["accumulate"]:
        mask = graph.reshape(given[0], (*given[0].shape, *[1] * len(x.shape))[: len(x.shape)])
        return call.node("where", [mask, values, x])
    axes, indices, place = _subscript(call)
    x = graph.permute(x, axes)
    shape, order = _picked(x, indices, place)
    padded = ((1,) * len(shape) + values.shape)[len(values.shape) :]
    values = graph.permute(graph.reshape(values, padded), _inverse(order))
    (written,) = graph.call(
        "index_put", [x, indices, values], call.attrs("accumulate"), (x.shape, x.dtype)
    )
    return graph.permute(written, _inverse(axes))


def _inverse(axes: list[int]) -> list[int]:
    return [*map(axes.index, range(len(axes)))]


def _scatter(call: Call) -> Any:
    index = call["index"]
    source = call["src"] or call.graph.broadcast(call.operand(call["value"]), index.shape)
    if reduction := _REDUCTIONS.get(call["reduce"]):
        inputs = [call.x, index, source]
        return call.node("scatter_reduce", inputs, axis=call["dim"], reduce=reduction)
    return call.node("scatter", [call.x, index, source], axis=call["dim"])


def _index_fill(call: Call) -> Any:
    if not isinstance(value := call["value"], int | float):
        return NotImplemented
    inputs = [call.x, call["index"]]
    return call.node("index_fill", inputs, axis=call["dim"], value=held(value, call.dtype))


def _embedding(call: Call) -> Any:
    graph, indices, padding = call.graph, call["indices"], call["padding_idx"]
    rows = call.node("embedding", [call["weight"], indices])
    if call["scale_grad_by_freq"]:
        raise graph.refusal("embedding with scale_grad_by_freq")
    if padding < 0:
        return rows
    # The padding row is read like any other, but has no gradient.
    operands = [graph.reshape(indices, (*indices.shape, 1)), graph.full(padding, indices.dtype)]
    (padded,) = graph.call("equal", operands, {}, (operands[0].shape, "bool"))
    return call.node("where", [padded, graph.stop_gradient(rows), rows])


def _embedding_bag(call: Call) -> Any:
    if call["scale_grad_by_freq"]:
        raise call.graph.refusal("embedding_bag with scale_grad_by_freq")
    padding = call["padding_idx"]
    bags = direct(
        "embedding_bag",
        "weight indices offsets per_sample_weights",
        "include_last_offset",
        mode=("sum", "mean", "max")[call["mode"]],
        padding_idx=None if padding is None or padding < 0 else padding,
    )
    return bags(call), None, None, None


RULES: Rules = {
    **each("index _unsafe_index", _index),
    **each("index_put _unsafe_index_put", _index_put),
    "gather": direct("gather", "self index", "axis=dim"),
    "index_select": direct("index_select", "self index", "axis=dim"),
    "take": direct("take", "self index"),
    "masked_select": direct("masked_select", "self mask"),
    "masked_scatter": direct("masked_scatter", "self mask source"),
    "scatter": _scatter,
    "scatter_add": direct("scatter_add", "self index src", "axis=dim"),
    "scatter_reduce": direct("scatter_reduce", "self index src", "axis=dim reduce include_self"),
    "index_reduce": direct("index_reduce", "self index source", "axis=dim reduce include_self"),
    "index_add": direct("index_add", "self index source", "axis=dim alpha"),
    "index_copy": direct("index_copy", "self index source", "axis=dim"),
    "index_fill": _index_fill,
    "embedding": _embedding,
    **each("_embedding_bag _embedding_bag_forward_only", _embedding_bag),
    "embedding_dense_backward": direct(
        "embedding_dense_backward",
        "grad_output indices",
        "num_weights padding_idx scale_grad_by_freq",
    ),
    "one_hot": lambda call: call.node("one_hot", [call.x], num_classes=call.shape[-1]),
}
