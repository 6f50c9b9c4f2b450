"""JAX's routes for casts and quantization."""

from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.conversion import clamped_cast, plain_cast
from xref_adapters.common.quant import Quantizer, result_dtype
from xref_adapters.common.wrappers import native_first


def _astype(x: Any, dtype: str) -> Any:
    need(hasattr(jnp, dtype))
    return x.astype(getattr(jnp, dtype))


def _limits_of(dtype: str) -> Any:
    need(hasattr(jnp, dtype))
    return (jnp.iinfo if "int" in dtype else jnp.finfo)(getattr(jnp, dtype))


def _integer_matmul(a: Any, b: Any, *zero_points: Any) -> Any:
    need(all(x is None for x in zero_points) and a.ndim == b.ndim == 2)
    return jax.lax.dot(a, b, preferred_element_type=jnp.int32)


def _scaled_matmul(
    a: Any,
    b: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any,
    *,
    block_size: int,
    alpha: float,
    out_dtype: str = "",
) -> Any:
    """Both functions take whole blocks along the inner axis alone."""
    need(bias is None and alpha == 1 and a.ndim == b.ndim == 2 and block_size > 1)
    blocks, rest = divmod(a.shape[1], block_size)
    need(not rest and (scale_a.shape, scale_b.shape) == ((len(a), blocks), (blocks, b.shape[1])))
    dtype = out_dtype or result_dtype(scale_a)
    need(dtype in ("float16", "bfloat16", "float32", "float64") and scale_a.dtype == scale_b.dtype)
    if jax.default_backend() == "gpu":  # it has no lowering for a CPU
        return jax.nn.scaled_matmul(a[None], b.T[None], scale_a[None], scale_b.T[None], dtype)[0]
    need(hasattr(jax.lax, "scaled_dot"))
    return jax.lax.scaled_dot(
        a, b, lhs_scale=scale_a, rhs_scale=scale_b, preferred_element_type=dtype
    )


def _grouped_matmul(x: Any, weight: Any, offsets: Any) -> Any:
    need(offsets.ndim == 1)
    return jax.lax.ragged_dot(x, weight, jnp.diff(offsets, prepend=0).astype(jnp.int32))


_NATIVE: dict[str, Compute] = {
    "integer_matmul": _integer_matmul,
    "scaled_matmul": _scaled_matmul,
    "grouped_matmul": _grouped_matmul,
}

BINDINGS: Bindings = {
    "cast": [plain_cast(_astype, overflows=True), clamped_cast(_astype, jnp.clip, _limits_of)],
    **native_first(_NATIVE, Quantizer(jnp, _astype, _limits_of, jnp.max).routes()),
}
WITH_OUT_DTYPE: Bindings = {"scaled_matmul": _scaled_matmul}
