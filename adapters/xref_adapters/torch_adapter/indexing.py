"""PyTorch's routes for gathers, scatters and segment reductions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common import indexing as shared
from xref_adapters.common.attributes import from_front
from xref_adapters.common.stability import in_float32, without_overflow
from xref_adapters.common.wrappers import as_composites, only_with, own
from xref_adapters.torch_adapter.casting import (
    need_no_masks,
    or_with_long_indices,
    with_long_indices,
)

_REDUCTIONS = {"multiply": "prod", "max": "amax", "min": "amin"}


def constant(values: Any, dtype: Any) -> Any:
    if isinstance(values, np.ndarray):  # a large integer comes as ulonglong, which it does not know
        values = values.view(values.dtype.name)
    return torch.as_tensor(values, dtype=dtype)


def _reduce_at(
    x: Any, coordinates: Sequence[Any], values: Any, *, reduce: str, include_self: bool = True
) -> Any:
    places = torch.arange(x.numel()).reshape(x.shape)[tuple(coordinates)]
    terms = values.broadcast_to(places.shape).flatten()
    result = x.flatten().scatter_reduce(
        0, places.flatten(), terms, reduce, include_self=include_self
    )
    return result.reshape(x.shape)


def _reduce_stably(x: Any, coordinates: Sequence[Any], values: Any, **how: Any) -> Any:
    def reduced(start: Any, terms: Any) -> Any:
        return _reduce_at(start, coordinates, terms, **how)

    if how["reduce"] != "mean":
        return reduced(x, values)
    return in_float32(torch, partial(without_overflow, torch, reduced))(x, values)


def _update(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
    coordinates = [index.long() for index in coordinates]
    if how in _REDUCTIONS:
        return _reduce_at(x, coordinates, values, reduce=_REDUCTIONS[how])
    if how == "divide":
        return _divided(x, *coordinates, divisors=values)
    return x.index_put(tuple(coordinates), -values if how == "subtract" else values, how != "set")


def _divided(x: Any, rows: Any, *, divisors: Any) -> Any:
    need(x.is_floating_point())
    divisors = divisors.broadcast_to((*rows.shape, *x.shape[1:]))
    result = x.clone()
    for row, divisor in zip(
        rows.flatten(), divisors.reshape(rows.numel(), *x.shape[1:]), strict=True
    ):
        result[row] /= divisor
    return result


def _subscripted(x: Any, indices: Any, *, axis: int | None) -> Any:
    if axis is None:
        return x.flatten()[indices.long()]
    return x[(slice(None),) * from_front(axis, x.ndim) + (indices.long(),)]


def _index(x: Any, indices: list[Any]) -> Any:
    need_no_masks(*indices)
    return x[tuple(indices)]


def _scattering(function: Compute) -> list[Compute | Route]:
    return or_with_long_indices(
        lambda x, *tensors, axis, **attrs: function(x, axis, *tensors, **attrs), 1
    )


def _index_put(x: Any, indices: list[Any], values: Any, *, accumulate: bool) -> Any:
    need_no_masks(*indices)
    return x.index_put(indices, values, accumulate)


_GATHERS: dict[str, Compute] = {
    "index": _index,
    "take_along_axis": lambda x, indices, *, axis: torch.take_along_dim(x, indices, axis),
    "gather": lambda x, index, *, axis: torch.gather(x, axis, index),
    "index_select": lambda x, index, *, axis: torch.index_select(x, axis, index),
}
_SCATTERS = "scatter scatter_add scatter_reduce index_reduce index_add index_copy index_fill"
_SEGMENTS = shared.segment_reductions(
    shared.by_scatter(constant, _reduce_stably), torch.iinfo, torch.finfo
)


BINDINGS: Bindings = {
    **{name: or_with_long_indices(gather, 1) for name, gather in _GATHERS.items()},
    "take": [
        only_with(torch.take, axis=None),
        composite(_subscripted, "its take has no axis, and only int64 indices"),
    ],
    "gather_v2": composite(with_long_indices(shared.gather_v2, 1)),
    "gather_nd": composite(with_long_indices(shared.gather_nd, 1)),
    "masked_select": torch.masked_select,
    **{name: _scattering(function) for name, function in own(torch, _SCATTERS).items()},
    "index_put": or_with_long_indices(_index_put, 1),
    "masked_scatter": torch.masked_scatter,
    **as_composites(shared.scatters_to_points(torch, shared.adding_in_float32(torch, _update))),
    **{name: composite(with_long_indices(route, 1, 2)) for name, route in _SEGMENTS.items()},
}
