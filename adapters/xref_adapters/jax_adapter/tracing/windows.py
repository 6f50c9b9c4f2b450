"""The rules for convolutions and for reductions over windows."""

from collections.abc import Sequence
from functools import partial
from math import inf, prod
from typing import Any

import numpy as np

from xref.base.graph import Symbol
from xref_adapters.common.tracing import Builder, Number, Unsupported, is_floating
from xref_adapters.jax_adapter.tracing.step import Atom, JaxStep, Rule, whole

_MOST_SPATIAL_AXES = 3


def dilated(graph: Builder, x: Symbol, spacings: Sequence[int], value: Symbol | Number) -> Symbol:
    """With the value between the elements, which come so far apart on each axis."""
    for axis, spacing in enumerate(whole(spacings)):
        before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        if spacing > 1 and size > 1:
            widths = [(0, spacing - 1 if n == axis + 1 else 0) for n in range(len(x.shape) + 1)]
            x = graph.pad(graph.reshape(x, (*before, size, 1, *after)), widths, value)
            x = graph.reshape(x, (*before, size * spacing, *after))
            x = graph.narrow(x, axis, 0, (size - 1) * spacing + 1)
    return x


def _convolution(
    step: JaxStep,
    x: Atom,
    weight: Atom,
    *,
    dimension_numbers: Any,
    window_strides: Any,
    padding: Any,
    lhs_dilation: Any,
    rhs_dilation: Any,
    feature_group_count: int,
    batch_group_count: int,
    **_: Any,
) -> Symbol:
    graph, (x_axes, weight_axes, result_axes) = step.graph, dimension_numbers
    if not 1 <= len(padding) <= _MOST_SPATIAL_AXES:
        raise Unsupported(f"over {len(padding)} axes")
    dtype = step.dtype if step.dtype == x.dtype or x.aval.dtype.itemsize < 4 else x.dtype
    image = graph.permute(graph.cast(step.tensor(x), dtype), x_axes)
    kernel = graph.permute(graph.cast(step.tensor(weight), dtype), weight_axes)
    if batch_group_count > 1:  # each group of the batch becomes a group of channels
        batch, channels, *sizes = image.shape
        batch //= batch_group_count
        image = graph.reshape(image, (batch_group_count, batch, channels, *sizes))
        image = graph.permute(image, [1, 0, *range(2, len(image.shape))])
        image = graph.reshape(image, (batch, batch_group_count * channels, *sizes))
    image = dilated(graph, image, [1, 1, *lhs_dilation], 0)
    shared = [max(min(pair), 0) for pair in map(whole, padding)]
    rest = [[width - n for width in whole(pair)] for pair, n in zip(padding, shared, strict=True)]
    result = graph.op(
        f"conv{len(padding)}d",
        [graph.pad(image, [(0, 0), (0, 0), *rest], 0), kernel, None],
        [step.shape[axis] for axis in result_axes],
        dtype,
        stride=whole(window_strides),
        padding=shared,
        dilation=whole(rhs_dilation),
        groups=int(feature_group_count * batch_group_count),
    )
    return graph.permute(result, whole(np.argsort(result_axes)))


def _neutral(op: str, dtype: str) -> Number:
    if op == "sum":
        return 0
    if is_floating(dtype):
        return -inf if op == "max" else inf
    return (
        op == "min"
        if dtype == "bool"
        else getattr(np.iinfo(dtype), "min" if op == "max" else "max")
    )


def _windows(
    graph: Builder, x: Symbol, shape: Sequence[int], sizes: Any, strides: Any, dilations: Any
) -> Symbol:
    """For each place in the shape, its window's elements along a further axis."""
    for axis in reversed(range(len(shape))):
        starts = np.arange(shape[axis])[:, None] * strides[axis]
        index = starts + np.arange(sizes[axis]) * dilations[axis]
        if sizes[axis] == strides[axis] == 1:
            x = graph.reshape(x, (*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]))
        else:
            x = graph.take(x, graph.input("window", index), axis)
    axes = range(len(x.shape))
    return graph.reshape(graph.permute(x, [*axes[::2], *axes[1::2]]), (*shape, prod(sizes)))


def _reduce_window(
    op: str,
    step: JaxStep,
    x: Atom,
    *,
    window_dimensions: Any,
    window_strides: Any,
    padding: Any,
    base_dilation: Any,
    window_dilation: Any,
) -> Symbol:
    graph, neutral = step.graph, _neutral(op, x.dtype)
    sizes, strides, dilations = map(whole, (window_dimensions, window_strides, window_dilation))
    spread = dilated(graph, step.tensor(x), base_dilation, neutral)
    padded = graph.pad(spread, [*map(whole, padding)], neutral)
    spatial = [axis for axis, size in enumerate(sizes) if size > 1 or strides[axis] > 1]
    is_pool = op == "max" or (op == "sum" and max(dilations) == 1)
    if not (is_pool and is_floating(x.dtype) and 1 <= len(spatial) <= _MOST_SPATIAL_AXES):
        windows = _windows(graph, padded, step.shape, sizes, strides, dilations)
        return step.emit(op, windows, axis=-1, **({"dtype": x.dtype} if op == "sum" else {}))

    order = [*(axis for axis in range(len(sizes)) if axis not in spatial), *spatial]
    planes = prod(padded.shape[axis] for axis in order[: -len(spatial)])
    image = graph.permute(padded, order)
    image = graph.reshape(image, (planes, 1, *image.shape[-len(spatial) :]))
    attrs = (
        {"dilation": [dilations[n] for n in spatial]} if op == "max" else {"divisor_override": 1}
    )
    pooled = graph.op(
        f"{'max' if op == 'max' else 'avg'}_pool{len(spatial)}d",
        [image],
        (planes, 1, *(step.shape[axis] for axis in spatial)),
        x.dtype,
        kernel_size=[sizes[axis] for axis in spatial],
        stride=[strides[axis] for axis in spatial],
        **attrs,
    )
    pooled = graph.reshape(pooled, [step.shape[axis] for axis in order])
    return graph.permute(pooled, whole(np.argsort(order)))


def _select_and_scatter_add(
    step: JaxStep,
    source: Atom,
    x: Atom,
    *,
    select_prim: Any,
    window_dimensions: Any,
    window_strides: Any,
    padding: Any,
) -> Symbol:
    """The gradient of a window's extreme."""
    graph, op = step.graph, "max" if select_prim.name == "ge" else "min"
    padded = graph.pad(step.tensor(x), [*map(whole, padding)], _neutral(op, x.dtype))
    everywhere = graph.reshape(graph.arange(prod(padded.shape)), padded.shape)
    layout = source.shape, window_dimensions, window_strides, [1] * len(x.shape)
    values, places = (_windows(graph, one, *layout) for one in (padded, everywhere))
    shape = (*source.shape, 1)
    chosen = graph.op(f"arg{op}", [values], shape, "int64", axis=-1, keepdims=True)
    places = graph.op("take_along_axis", [places, chosen], shape, "int64")
    zeros = graph.full(0, x.dtype, padded.shape)
    total = graph.scatter(zeros, places, graph.reshape(step.tensor(source), shape), "sum")
    return graph.pad(total, [[-width for width in whole(pair)] for pair in padding], 0)


RULES: dict[str, Rule] = {
    "conv_general_dilated": _convolution,
    **{f"reduce_window_{op}": partial(_reduce_window, op) for op in ("sum", "max", "min")},
    "select_and_scatter_add": _select_and_scatter_add,
}
