"""Changing some elements of a copy of a tensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from xref.adapter import need

_REDUCTIONS = {"multiply": "prod", "max": "amax", "min": "amin"}


def constant(values: Any, dtype: Any) -> Any:
    if isinstance(values, np.ndarray):  # a large integer comes as ulonglong, which it does not know
        values = values.view(values.dtype.name)
    return torch.as_tensor(values, dtype=dtype)


def reduce(
    x: Any, coordinates: Sequence[Any], values: Any, *, reduce: str, include_self: bool = True
) -> Any:
    places = torch.arange(x.numel()).reshape(x.shape)[tuple(coordinates)]
    terms = values.broadcast_to(places.shape).flatten()
    result = x.flatten().scatter_reduce(
        0, places.flatten(), terms, reduce, include_self=include_self
    )
    return result.reshape(x.shape)


def update(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
    coordinates = [index.long() for index in coordinates]
    if how in _REDUCTIONS:
        return reduce(x, coordinates, values, reduce=_REDUCTIONS[how])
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
