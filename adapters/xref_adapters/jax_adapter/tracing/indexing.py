"""The rules for gather, scatter and dynamic slices. XLA clamps a start so that its slice fits."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np

from xref.base.graph import Symbol
from xref_adapters.common.tracing import Builder, Unsupported
from xref_adapters.jax_adapter.tracing.step import Atom, JaxStep, Rule, whole


def _clamped(graph: Builder, start: Symbol, most: int) -> Symbol:
    start = graph.cast(start, "int64")
    return graph.op("clip", [start, None, None], start.shape, "int64", min=0, max=int(most))


def _counting(graph: Builder, size: int, axis: int, rank: int) -> Symbol:
    return graph.reshape(graph.arange(size), [size if n == axis else 1 for n in range(rank)])


def _slices(
    graph: Builder,
    x: Symbol,
    indices: Symbol,
    sizes: Sequence[int],
    indexed: Sequence[int],
    batched: Mapping[int, int],
    dropped: Sequence[int],
    window_axes: Sequence[int],
) -> tuple[Symbol, Symbol | None]:
    """XLA's gather, and which of its elements come from slices that needed no clamping.

    `indexed` are the axes of x that the last axis of `indices` gives starts for. `batched` pairs
    axes of x with those of `indices`. The axes of a slice that are neither `dropped` nor batched
    come at `window_axes` of the result.
    """
    batch = indices.shape[:-1]
    kept = [axis for axis in range(len(x.shape)) if axis not in (*dropped, *batched)]
    moving = [axis for axis in indexed if axis in kept]
    still = [axis for axis in range(len(x.shape)) if axis not in (*indexed, *batched)]
    rank = len(batch) + len(moving)

    key, fits = [], []
    for n, axis in enumerate(indexed):
        start = graph.narrow(indices, len(batch), n, 1)
        start = graph.cast(graph.reshape(start, (*batch, *[1] * len(moving))), "int64")
        index = _clamped(graph, start, x.shape[axis] - sizes[axis])
        fits.append(graph.elementwise("equal", [index, start], "int64", "bool"))
        if axis in moving:
            offsets = _counting(graph, sizes[axis], len(batch) + moving.index(axis), rank)
            index = graph.elementwise("add", [index, offsets], "int64")
        key.append(index)
    key += [_counting(graph, batch[axis], axis, rank) for axis in batched.values()]

    for axis in still:
        x = graph.narrow(x, axis, 0, sizes[axis])
    picked = graph.subscript(graph.permute(x, [*indexed, *batched, *still]), key)
    shape = [*batch, *(sizes[axis] for axis in (*moving, *still))]
    windows = [axis for axis in (*moving, *still) if axis in kept]
    order = list(range(len(batch)))
    for position, axis in zip(window_axes, kept, strict=True):
        order.insert(position, len(batch) + windows.index(axis))

    picked = graph.reshape(graph.broadcast(picked, shape), [*batch, *(sizes[n] for n in windows)])
    if not fits:
        return graph.permute(picked, order), None
    inside = reduce(lambda a, b: graph.elementwise("logical_and", [a, b], "bool"), fits)
    inside = graph.reshape(inside, (*batch, *[1] * len(windows)))
    return graph.permute(picked, order), graph.permute(inside, order)


def _gather(
    step: JaxStep,
    x: Atom,
    indices: Atom,
    *,
    dimension_numbers: Any,
    slice_sizes: Any,
    mode: Any,
    fill_value: Any,
    **_: Any,
) -> Symbol:
    if 0 in step.shape:
        return step.graph.full(0, step.dtype, step.shape)
    offsets, collapsed, indexed, *batched = map(whole, dimension_numbers)
    picked, inside = _slices(
        step.graph,
        step.tensor(x),
        step.tensor(indices),
        whole(slice_sizes),
        indexed,
        dict(zip(*batched, strict=True)),
        collapsed,
        offsets,
    )
    if mode.name != "FILL_OR_DROP" or inside is None:
        return picked
    return step.graph.where(inside, picked, np.asarray(fill_value).item(), step.dtype)


def _scatter(
    reduction: str | None,
    step: JaxStep,
    x: Atom,
    indices: Atom,
    updates: Atom,
    *,
    dimension_numbers: Any,
    mode: Any,
    update_jaxpr: Any,
    **_: Any,
) -> Symbol:
    if reduction is None and update_jaxpr is not None:
        raise Unsupported("with a function")
    graph, size = step.graph, prod(x.shape)
    if not size or 0 in updates.shape:
        return step.tensor(x)
    windows, inserted, indexed, *pairs = map(whole, dimension_numbers)
    batched = dict(zip(*pairs, strict=True))
    lengths = (updates.shape[axis] for axis in windows)
    sizes = [1 if n in (*inserted, *batched) else next(lengths) for n in range(len(x.shape))]
    everywhere = graph.reshape(graph.arange(size), x.shape)
    places, inside = _slices(
        graph, everywhere, step.tensor(indices), sizes, indexed, batched, inserted, windows
    )
    values = step.tensor(updates)
    if reduction == "subtract":
        reduction, values = "sum", graph.elementwise("negative", [values], step.dtype)
    if mode.name == "CLIP" or inside is None:
        return graph.scatter(step.tensor(x), places, values, reduction)
    # Each update that is out of bounds goes to a spare element of its own.
    count = prod(places.shape)
    spare = graph.elementwise(
        "add", [graph.reshape(graph.arange(count), places.shape), size], "int64"
    )
    longer = graph.pad(graph.flatten(step.tensor(x)), [(0, count)], 0)
    written = graph.scatter(longer, graph.where(inside, places, spare, "int64"), values, reduction)
    return graph.reshape(graph.narrow(written, 0, 0, size), x.shape)


def _block(graph: Builder, x: Symbol, starts: Sequence[Atom], sizes: Sequence[int]) -> Symbol:
    for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        most = x.shape[axis] - size
        if not isinstance(start.operand, Symbol):
            x = graph.narrow(x, axis, min(max(int(start.operand.real), 0), most), size)
        elif most:
            first = _clamped(graph, start.operand, most)
            x = graph.take(x, graph.elementwise("add", [first, graph.arange(size)], "int64"), axis)
    return x


def _dynamic_slice(step: JaxStep, x: Atom, *starts: Atom, **_: Any) -> Symbol:
    return _block(step.graph, step.tensor(x), starts, step.shape)


def _dynamic_update_slice(step: JaxStep, x: Atom, update: Atom, *starts: Atom) -> Symbol:
    graph, old, new = step.graph, step.tensor(x), step.tensor(update)
    partial_axes = [n for n, size in enumerate(update.shape) if size != x.shape[n]]
    if not partial_axes:
        return new
    axis = partial_axes[0]
    if len(partial_axes) == 1 and isinstance(start := starts[axis].operand, int):
        first = min(max(start, 0), x.shape[axis] - update.shape[axis])
        pieces = (slice(first), slice(first + update.shape[axis], None))
        before, after = (graph.sliced(old, axis, piece) for piece in pieces)
        return graph.concat([before, new, after], axis)
    everywhere = graph.reshape(graph.arange(prod(x.shape)), x.shape)
    return graph.scatter(old, _block(graph, everywhere, starts, update.shape), new, None)


RULES: dict[str, Rule] = {
    "gather": _gather,
    "scatter": partial(_scatter, None),
    "scatter-add": partial(_scatter, "sum"),
    "scatter-sub": partial(_scatter, "subtract"),
    "scatter-mul": partial(_scatter, "prod"),
    "scatter-max": partial(_scatter, "amax"),
    "scatter-min": partial(_scatter, "amin"),
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
}
