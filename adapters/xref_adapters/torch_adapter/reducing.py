"""PyTorch's spelling of the attributes that reductions share."""

from typing import Any

import torch

from xref.adapter import Compute


def along(function: Compute) -> Compute:
    return lambda x, *, axis, keepdims, **attrs: function(x, dim=axis, keepdim=keepdims, **attrs)


def dtype_named(name: str) -> Any:
    return getattr(torch, name)
