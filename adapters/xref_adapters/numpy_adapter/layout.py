"""NumPy's routes for the operators that reshape, slice, pad and create tensors."""

from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.layout import need_view_inside, numpy_like
from xref_adapters.numpy_adapter.casting import dtype_named
from xref_adapters.numpy_adapter.indexing import assigned


def _as_strided(x: Any, *, size: list[int], stride: list[int], storage_offset: int) -> Any:
    need_view_inside(x.size, size, stride, storage_offset)  # NumPy would read any memory
    in_bytes = [step * x.itemsize for step in stride]
    return np.ndarray(size, x.dtype, x.flatten()[storage_offset:].view(np.uint8), 0, in_bytes)


def _triangle(function: Compute) -> Compute:
    def route(x: Any, *, k: int) -> Any:
        need(x.ndim)  # NumPy's refusal of a scalar is a miscall, like a route's own mistake
        return function(x, k)

    return route


BINDINGS: Bindings = {
    **numpy_like(np, dtype_named, assigned),
    "as_strided": _as_strided,
    "tril": _triangle(np.tril),
    "triu": _triangle(np.triu),
}
