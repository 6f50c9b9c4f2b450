"""Shared routes for gathers, scatters and segment reductions."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import from_front, number
from xref_adapters.common.stability import in_float32, without_overflow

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

    def reduced(start: Any, terms: Any) -> Any:
        return update(_STEPS[reduce], start, coordinates, terms)

    if reduce != "mean":
        return (in_float32(xp, reduced) if reduce == "sum" else reduced)(x, values)
    counts = update("add", xp.zeros_like(x, dtype=xp.int64), coordinates, 1)
    counts = counts + 1 if include_self else xp.maximum(counts, 1)

    def mean(start: Any, terms: Any) -> Any:
        return reduced(start, terms) / xp.astype(counts, start.dtype)

    if "int" not in str(x.dtype):
        return in_float32(xp, partial(without_overflow, xp, mean))(x, values)
    result = reduced(x, values)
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


def scatters_along_axes(xp: Any, update: Update, constant: Compute) -> Bindings:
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


def gather_v2(x: Any, indices: Any, *, axis: int, batch_dims: int) -> Any:
    axis = from_front(axis, x.ndim)
    batch_dims += indices.ndim if batch_dims < 0 else 0
    need(0 <= batch_dims <= min(axis, indices.ndim))
    need(x.shape[:batch_dims] == indices.shape[:batch_dims])
    spread = indices[(slice(None),) * batch_dims + (None,) * (axis - batch_dims)]
    before = np.indices((*x.shape[:axis], *[1] * (spread.ndim - axis)), sparse=True)[:axis]
    return x[(*before, spread)]


def gather_nd(x: Any, indices: Any, *, batch_dims: int) -> Any:
    need(0 <= batch_dims < indices.ndim and x.shape[:batch_dims] == indices.shape[:batch_dims])
    batch = np.indices(tuple(indices.shape[:-1]), sparse=True)[:batch_dims]
    return x[(*batch, *columns(indices))]


def index_select(xp: Any, x: Any, index: Any, *, axis: int) -> Any:
    need(index.ndim <= 1 <= x.ndim)
    return xp.take(x, index.reshape(-1), axis)


def along_whole_rows(take_along_axis: Compute) -> Compute:
    """`gather`, where the index is as large as x on the other axes."""

    def route(x: Any, index: Any, *, axis: int) -> Any:
        need(len(x.shape) == len(index.shape) > 0)
        along, sizes = from_front(axis, len(x.shape)), zip(x.shape, index.shape, strict=True)
        need(all(n == along or a == b for n, (a, b) in enumerate(sizes)))
        return take_along_axis(x, index, axis)

    return route


def gathers(xp: Any) -> Bindings:
    """Gathers by the framework's own function, or else written with NumPy's subscripts."""

    def by_element(x: Any, index: Any, *, axis: int) -> Any:
        return x[element_coordinates(x, index, axis)]

    def unbatched(x: Any, indices: Any, *, axis: int, batch_dims: int) -> Any:
        need(batch_dims == 0 and x.ndim and "int" in str(indices.dtype))
        return xp.take(x, indices, axis)

    def masked_select(x: Any, mask: Any) -> Any:
        x, mask = xp.broadcast_arrays(x, mask)
        return x[mask]

    def index(x: Any, indices: list[Any]) -> Any:
        need_no_booleans(indices)
        return x[tuple(indices)]

    return {
        "gather": [
            along_whole_rows(xp.take_along_axis),
            composite(by_element, "its take_along_axis needs an index for every row"),
        ],
        "gather_v2": [unbatched, composite(gather_v2, "its take has no batch_dims")],
        "gather_nd": composite(gather_nd),
        "index": index,
        "take": lambda x, indices, *, axis: xp.take(x, indices, axis),
        "take_along_axis": lambda x, indices, *, axis: xp.take_along_axis(x, indices, axis),
        "index_select": partial(index_select, xp),
        "masked_select": masked_select,
    }


_UPDATES = {"update": "set", "sub": "subtract", "max": "max", "min": "min"}


def adding_in_float32(xp: Any, update: Update) -> Update:
    """For a composition, where many updates may meet in one narrow element."""

    def route(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
        def updated(start: Any, terms: Any) -> Any:
            return update(how, start, coordinates, terms)

        return (in_float32(xp, updated) if how in ("add", "subtract") else updated)(x, values)

    return route


def scatters_to_points(xp: Any, update: Update) -> dict[str, Compute]:
    def to_rows(how: str, x: Any, indices: Any, updates: Any) -> Any:
        need(len(x.shape) >= 1 and tuple(updates.shape) in ((), (*indices.shape, *x.shape[1:])))
        return update(how, x, (indices,), updates)

    def to_points(how: str, x: Any, indices: Any, updates: Any) -> Any:
        coordinates = columns(indices)
        need(len(coordinates) <= len(x.shape))
        need(tuple(updates.shape) == (*indices.shape[:-1], *x.shape[len(coordinates) :]))
        return update(how, x, coordinates, updates)

    def scatter_nd(indices: Any, updates: Any, *, shape: list[int]) -> Any:
        return to_points("add", xp.zeros(shape, dtype=updates.dtype), indices, updates)

    by_row, by_point = _UPDATES | {"mul": "multiply", "div": "divide"}, _UPDATES | {"add": "add"}
    return {
        **{f"scatter_{name}": partial(to_rows, how) for name, how in by_row.items()},
        **{f"scatter_nd_{name}": partial(to_points, how) for name, how in by_point.items()},
        "scatter_nd": scatter_nd,
    }


# reduce(how, rows, ids, count, empty): the reduction of the rows with each id from 0 to count - 1.
ReduceRows: TypeAlias = Callable[[str, Any, Any, int, float], Any]

_REDUCTIONS = {"sum": "sum", "mean": "mean", "prod": "prod", "max": "amax", "min": "amin"}


def by_scatter(constant: Compute, reduce: Compute) -> ReduceRows:
    def reduce_rows(how: str, rows: Any, ids: Any, count: int, empty: float) -> Any:
        start = constant(np.full((count, *rows.shape[1:]), empty), rows.dtype)
        return reduce(start, (ids,), rows, reduce=how, include_self=False)

    return reduce_rows


def segment_reductions(
    reduce_rows: ReduceRows, iinfo: Compute, finfo: Compute
) -> dict[str, Compute]:
    def in_order(how: str, x: Any, ids: Any) -> Any:
        numbers = np.array(ids.tolist(), int)
        need(ids.ndim == 1 and x.shape[:1] == ids.shape)
        need((np.diff(numbers, prepend=0) >= 0).all())
        need(how != "mean" or "float" in str(x.dtype) or "complex" in str(x.dtype))
        return reduce_rows(how, x, ids, int(numbers.max(initial=-1)) + 1, int(how == "prod"))

    def unsorted(how: str, x: Any, ids: Any, *, num_segments: int) -> Any:
        need(x.shape[: ids.ndim] == ids.shape and num_segments >= 0)
        empty = int(how == "prod")
        if how in ("amax", "amin"):
            limits = (iinfo if "int" in str(x.dtype) else finfo)(x.dtype)
            empty = limits.min if how == "amax" else limits.max
        return reduce_rows(how, x[ids >= 0], ids[ids >= 0], num_segments, empty)

    def sparse(how: str, x: Any, indices: Any, ids: Any) -> Any:
        return in_order(how, x[indices], ids)

    return {
        **{f"segment_{name}": partial(in_order, how) for name, how in _REDUCTIONS.items()},
        **{
            f"unsorted_segment_{name}": partial(unsorted, _REDUCTIONS[name])
            for name in ("sum", "prod", "max", "min")
        },
        **{f"sparse_segment_{how}": partial(sparse, how) for how in ("sum", "mean")},
    }
