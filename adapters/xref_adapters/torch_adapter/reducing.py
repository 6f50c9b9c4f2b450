"""PyTorch's spelling of the attributes that reductions share."""

from typing import Any

import torch

from xref.adapter import Compute


def along(function: Compute) -> Compute:
    return lambda x, *, axis, keepdims, **attrs: function(x, dim=axis, keepdim=keepdims, **attrs)


def along_listed(function: Compute) -> Compute:
    """For PyTorch's own operators, where `dim=[]` rightly means every axis and not none."""

    def route(x: Any, *, axis: Any, keepdims: bool, **attrs: Any) -> Any:
        if axis == []:
            return function(x.unsqueeze(-1), dim=-1, **attrs)
        return function(x, dim=axis, keepdim=keepdims, **attrs)

    return route


def dtype_named(name: str) -> Any:
    return getattr(torch, name)
