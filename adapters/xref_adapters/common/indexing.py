"""Scatters composed from one step, the update of a tensor at some coordinates."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.layout import from_front
from xref_adapters.common.scalars import number

# update(how, x, coordinates, values) is a copy of x with x[coordinates] changed by the values.
# `how` is one of set, add, subtract, multiply, divide, max and min.
Update: TypeAlias = Callable[[str, Any, Sequence[Any], Any], Any]

_STEPS = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "max", "amin": "min"}


def element_coordinates(x: Any, index: Any, axis: int) -> tuple[Any, ...]:
    """The coordinates that an index along an axis stands for."""
    need(len(x.shape) == len(index.shape))
    coordinates = list(np.indices(tuple(index.shape)))
    coordinates[from_front(axis, len(x.shape))] = index
    return tuple(coordinates)


def need_no_booleans(indices: list[Any]) -> None:
    """A boolean subscript is a mask, which is another operator."""
    need(not any("bool" in str(index.dtype) for index in indices))


def columns(indices: Any) -> tuple[Any, ...]:
    need(len(indices.shape) >= 1 and indices.shape[-1] >= 1)
    return tuple(indices[..., n] for n in range(indices.shape[-1]))


def widened(xp: Any, index: Any) -> Any:
    """An index in int64. A size or a marker that is compared with a narrow one would wrap."""
    return xp.astype(index, xp.int64) if "int" in str(index.dtype) else index


def from_end(xp: Any, index: Any, size: int) -> Any:
    index = xp.astype(index, xp.int64)
    return xp.where(index < 0, index + size, index)


def reduce_at(
    xp: Any,
    update: Update,
    x: Any,
    coordinates: Sequence[Any],
    values: Any,
    *,
    reduce: str,
    include_self: bool,
) -> Any:
    if not include_self:  # for an extreme, any of the values is as good as the identity
        starts = {"sum": xp.zeros_like, "mean": xp.zeros_like, "prod": xp.ones_like}
        x = update("set", x, coordinates, starts[reduce](values) if reduce in starts else values)
    result = update(_STEPS[reduce], x, coordinates, values)
    if reduce != "mean":
        return result
    counts = update("add", xp.zeros_like(x, dtype=xp.int64), coordinates, 1)
    counts = counts + 1 if include_self else xp.maximum(counts, 1)
    if "int" not in str(x.dtype):
        return result / xp.astype(counts, x.dtype)
    wide = x.dtype if "64" in str(x.dtype) else xp.int64  # a count may not fit a narrow dtype
    return xp.astype(xp.astype(result, wide) // xp.astype(counts, wide), x.dtype)


def _by_element(step: Compute, x: Any, index: Any, src: Any, *, axis: int, **attrs: Any) -> Any:
    need(len(src.shape) == len(index.shape))
    covered = src[tuple(map(slice, index.shape))]
    need(tuple(covered.shape) == tuple(index.shape))
    return step(x, element_coordinates(x, index, axis), covered, **attrs)


def _by_slice(
    xp: Any, step: Compute, x: Any, index: Any, source: Any, *, axis: int, **attrs: Any
) -> Any:
    axis = from_front(axis, len(x.shape))
    need(len(index.shape) <= 1 and len(source.shape) == len(x.shape))
    front, rows = xp.moveaxis(x, axis, 0), xp.moveaxis(source, axis, 0)
    need(tuple(rows.shape) == (math.prod(index.shape), *front.shape[1:]))
    return xp.moveaxis(step(front, (xp.reshape(index, [-1]),), rows, **attrs), 0, axis)


def routes(xp: Any, update: Update, constant: Compute) -> Bindings:
    """`constant(values, dtype)` makes a tensor."""
    write, add = partial(update, "set"), partial(update, "add")
    reduce = partial(reduce_at, xp, update)

    def index_add(x: Any, index: Any, source: Any, *, axis: int, alpha: float) -> Any:
        terms = source if alpha == 1 else source * constant(number(source, alpha), source.dtype)
        return _by_slice(xp, add, x, index, terms, axis=axis)

    def index_fill(x: Any, index: Any, *, axis: int, value: float) -> Any:
        axis = from_front(axis, len(x.shape))
        need(len(index.shape) <= 1)
        unnamed = xp.zeros([x.shape[axis], *[1] * (len(x.shape) - axis - 1)], xp.int64)
        named = write(unnamed, (from_end(xp, index, x.shape[axis]),), 1)
        return xp.where(named != 0, constant(value, x.dtype), x)

    def index_put(x: Any, indices: list[Any], values: Any, *, accumulate: bool) -> Any:
        need(len(indices) <= len(x.shape))
        need_no_booleans(indices)
        coordinates = tuple(map(partial(from_end, xp), indices, x.shape))
        return (add if accumulate else write)(x, coordinates, values)

    def masked_scatter(x: Any, mask: Any, source: Any) -> Any:
        shape = np.broadcast_shapes(tuple(x.shape), tuple(mask.shape))
        elements, chosen = (xp.reshape(xp.broadcast_to(t, shape), [-1]) for t in (x, mask))
        (places,) = xp.nonzero(chosen)
        values = xp.reshape(source, [-1])[: places.shape[0]]
        need(values.shape[0] == places.shape[0])
        return xp.reshape(write(elements, (places,), values), shape)

    return {
        "scatter": partial(_by_element, write),
        "scatter_add": partial(_by_element, add),
        "scatter_reduce": composite(partial(_by_element, reduce)),
        "index_reduce": composite(partial(_by_slice, xp, reduce)),
        "index_add": index_add,
        "index_copy": partial(_by_slice, xp, write),
        "index_fill": composite(index_fill),
        "index_put": index_put,
        "masked_scatter": composite(masked_scatter),
    }
