from typing import Any

import torch

from xref.adapter import Bindings, Compute
from xref_adapters.common.reduction import on_rows


def _along_one(function: Compute) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, **attrs: Any) -> Any:
        if isinstance(axis, int):
            return function(x, dim=axis, keepdim=keepdims, **attrs)
        by_rows = on_rows(torch, lambda rows: function(rows, dim=1, **attrs))
        return by_rows(x, axis=axis, keepdims=keepdims)

    return route


BINDINGS: Bindings = {
    "median": _along_one(lambda x, **attrs: torch.median(x, **attrs).values),
    "nanmedian": _along_one(lambda x, **attrs: torch.nanmedian(x, **attrs).values),
    "quantile": _along_one(torch.quantile),
    "nanquantile": _along_one(torch.nanquantile),
}
