"""JAX's routes for casts and quantization."""

from typing import Any

import jax.numpy as jnp

from xref.adapter import Bindings, need
from xref_adapters.common.conversion import clamped_cast, plain_cast
from xref_adapters.common.quant import Quantizer


def _astype(x: Any, dtype: str) -> Any:
    need(hasattr(jnp, dtype))
    return x.astype(getattr(jnp, dtype))


def _limits_of(dtype: str) -> Any:
    need(hasattr(jnp, dtype))
    return (jnp.iinfo if "int" in dtype else jnp.finfo)(getattr(jnp, dtype))


BINDINGS: Bindings = {
    "cast": [plain_cast(_astype, overflows=True), clamped_cast(_astype, jnp.clip, _limits_of)],
    **Quantizer(jnp, jnp.astype).routes(),
}
