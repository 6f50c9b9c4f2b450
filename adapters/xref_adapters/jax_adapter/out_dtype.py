"""JAX's own ways to another output dtype: `preferred_element_type`, and a reduction's `dtype`."""

from typing import Any

import jax.numpy as jnp

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import axes


def _wider(name: str, *operands: Any) -> Any:
    """JAX may round the inputs to a narrower dtype, which is another computation."""
    need(hasattr(jnp, name))
    dtype = jnp.dtype(getattr(jnp, name))
    need(all(x.dtype.itemsize < dtype.itemsize for x in operands))
    need("int" not in name or all("int" in x.dtype.name for x in operands))
    return dtype


def _matmul(x: Any, y: Any, *, out_dtype: str) -> Any:
    return jnp.matmul(x, y, preferred_element_type=_wider(out_dtype, x, y))


def _of_rank(rank: int) -> Compute:
    def route(x: Any, y: Any, *, out_dtype: str) -> Any:
        need(x.ndim == y.ndim == rank and x.shape[:-2] == y.shape[:-2])
        return _matmul(x, y, out_dtype=out_dtype)

    return route


def _einsum(operands: Any, *, equation: str, out_dtype: str) -> Any:
    return jnp.einsum(equation, *operands, preferred_element_type=_wider(out_dtype, *operands))


def _tensordot(x: Any, y: Any, *, axes: Any, out_dtype: str) -> Any:
    return jnp.tensordot(x, y, axes, preferred_element_type=_wider(out_dtype, x, y))


def _reduction(function: Compute) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, out_dtype: str, dtype: Any = None) -> Any:
        need(dtype is None and (function is not jnp.mean or "int" not in out_dtype))
        return function(x, axis=axes(axis), keepdims=keepdims, dtype=_wider(out_dtype, x))

    return route


WITH_OUT_DTYPE: Bindings = {
    "matmul": _matmul,
    "dot": _of_rank(1),
    "mm": _of_rank(2),
    "bmm": _of_rank(3),
    "einsum": _einsum,
    "tensordot": _tensordot,
    "sum": _reduction(jnp.sum),
    "prod": _reduction(jnp.prod),
    "mean": _reduction(jnp.mean),
}
