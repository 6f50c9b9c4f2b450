"""PyTorch's own ways to another output dtype: `_int_mm`, `out_dtype=` and `dtype=`."""

from typing import Any

import torch

from xref.adapter import Bindings, Compute, need

_HALVES = (torch.float16, torch.bfloat16)


def _product(*ranks: int) -> Compute:
    def route(x: Any, y: Any, *, out_dtype: str) -> Any:
        need(x.ndim == y.ndim and x.ndim in ranks and x.shape[:-2] == y.shape[:-2])
        need(x.dtype == y.dtype)
        if (x.dtype, x.ndim, out_dtype) == (torch.int8, 2, "int32"):
            return torch._int_mm(x, y)
        # The CPU has no such kernel.
        need(x.dtype in _HALVES and out_dtype == "float32" and x.device.type != "cpu")
        return (torch.mm if x.ndim == 2 else torch.bmm)(x, y, out_dtype=torch.float32)

    return route


def _wider(name: str, x: Any) -> Any:
    """`dtype=` casts the input, so a narrower one is another computation."""
    need(name in ("float32", "float64") and x.is_floating_point() and x.dtype != torch.float64)
    return getattr(torch, name)


def _softmax(function: Compute) -> Compute:
    def route(x: Any, *, axis: int, out_dtype: str) -> Any:
        return function(x, axis, dtype=_wider(out_dtype, x))

    return route


def _reduction(function: Compute) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, out_dtype: str, dtype: Any = None) -> Any:
        need(dtype is None and axis != [])  # which to PyTorch means all axes
        return function(x, axis, keepdims, dtype=_wider(out_dtype, x))

    return route


WITH_OUT_DTYPE: Bindings = {
    "matmul": _product(2, 3),
    "mm": _product(2),
    "bmm": _product(3),
    "softmax": _softmax(torch.softmax),
    "log_softmax": _softmax(torch.log_softmax),
    "sum": _reduction(torch.sum),
    "mean": _reduction(torch.mean),
}
