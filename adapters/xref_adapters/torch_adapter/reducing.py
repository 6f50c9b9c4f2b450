"""PyTorch's spelling of the attributes that reductions share."""

from typing import Any

import torch

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.reduction import on_rows


def along(function: Compute) -> Compute:
    return lambda x, *, axis, keepdims, **attrs: function(x, dim=axis, keepdim=keepdims, **attrs)


def or_along_none(own: Compute) -> list[Compute | Route]:
    """For PyTorch's own operators, where `dim=[]` rightly means every axis and not none."""

    def some(x: Any, *, axis: Any, **attrs: Any) -> Any:
        need(axis != [])
        return own(x, axis=axis, **attrs)

    def none(x: Any, *, axis: Any, **attrs: Any) -> Any:
        need(axis == [])
        if "keepdims" in attrs:
            return own(x.unsqueeze(-1), axis=-1, **{**attrs, "keepdims": False})
        return own(x.unsqueeze(-1), axis=-1, **attrs).squeeze(-1)

    return [some, composite(none, "to it, no axes means all of them")]


def along_one_or_all(along_one: Compute, of_all: Compute) -> list[Compute | Route]:
    """For a function that takes no list of axes, and has another form for a whole tensor."""

    def own(x: Any, *, axis: Any, keepdims: bool, **attrs: Any) -> Any:
        need(not isinstance(axis, list))
        if axis is None:
            return of_all(x, **attrs).reshape([1] * x.ndim * keepdims)
        return along_one(x, dim=axis, keepdim=keepdims, **attrs)

    by_rows = on_rows(torch, lambda rows, **attrs: along_one(rows, dim=1, **attrs))

    def listed(x: Any, *, axis: Any, **attrs: Any) -> Any:
        need(isinstance(axis, list))
        return by_rows(x, axis=axis, **attrs)

    return [own, composite(listed, "its own takes one axis or all")]
