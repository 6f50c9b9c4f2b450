"""NumPy's own way to another output dtype: `dtype=`, which is also the dtype that it works in."""

from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import axes


def _wider(name: str, *operands: Any) -> Any:
    """A narrower dtype would round the inputs, which is another computation."""
    need(hasattr(np, name) and all(np.can_cast(x.dtype, name) for x in operands))
    return np.dtype(name)


def _ufunc(function: Compute) -> Compute:
    return lambda *tensors, out_dtype: function(*tensors, dtype=_wider(out_dtype, *tensors))


def _reduction(function: Compute) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, out_dtype: str, dtype: Any = None) -> Any:
        need(dtype is None and (function is not np.mean or "int" not in out_dtype))
        return function(x, axis=axes(axis), keepdims=keepdims, dtype=_wider(out_dtype, x))

    return route


def _einsum(operands: Any, *, equation: str, out_dtype: str) -> Any:
    return np.einsum(equation, *operands, dtype=_wider(out_dtype, *operands))


WITH_OUT_DTYPE: Bindings = {
    **{name: _ufunc(getattr(np, name)) for name in ("add", "subtract", "multiply", "matmul")},
    **{name: _reduction(getattr(np, name)) for name in ("sum", "prod", "mean")},
    "einsum": _einsum,
}
