from typing import Any

import torch

from xref.adapter import Bindings, Compute, Route
from xref_adapters.torch_adapter.casting import need_no_masks, or_with_long_indices


def _along(function: Compute) -> list[Compute | Route]:
    return or_with_long_indices(
        lambda x, *tensors, axis, **attrs: function(x, axis, *tensors, **attrs), 1
    )


def _index_put(x: Any, indices: list[Any], values: Any, *, accumulate: bool) -> Any:
    need_no_masks(*indices)
    return x.index_put(indices, values, accumulate)


BINDINGS: Bindings = {
    "scatter": _along(torch.scatter),
    "scatter_add": _along(torch.scatter_add),
    "scatter_reduce": _along(torch.scatter_reduce),
    "index_reduce": _along(torch.index_reduce),
    "index_add": _along(torch.index_add),
    "index_copy": _along(torch.index_copy),
    "index_fill": _along(torch.index_fill),
    "index_put": or_with_long_indices(_index_put, 1),
    "masked_scatter": torch.masked_scatter,
}
