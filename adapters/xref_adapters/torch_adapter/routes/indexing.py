from typing import Any

import torch

from xref.adapter import Bindings


def _along(function: Any) -> Any:
    return lambda x, *tensors, axis, **attrs: function(x, axis, *tensors, **attrs)


BINDINGS: Bindings = {
    "scatter": _along(torch.scatter),
    "scatter_add": _along(torch.scatter_add),
    "scatter_reduce": _along(torch.scatter_reduce),
    "index_reduce": _along(torch.index_reduce),
    "index_add": _along(torch.index_add),
    "index_copy": _along(torch.index_copy),
    "index_fill": _along(torch.index_fill),
    "index_put": lambda x, indices, values, *, accumulate: x.index_put(indices, values, accumulate),
    "masked_scatter": torch.masked_scatter,
}
