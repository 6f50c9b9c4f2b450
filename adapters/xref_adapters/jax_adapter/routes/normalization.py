from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite
from xref_adapters.common.normalization import scale_and_shift, trailing_axes


def _layer_norm(x: Any, weight: Any, bias: Any, *, normalized_shape: Any, eps: float) -> Any:
    over = trailing_axes(x, normalized_shape, weight, bias)
    scale = jax.lax.rsqrt(jnp.var(x, over, keepdims=True) + eps)
    return scale_and_shift((x - jnp.mean(x, over, keepdims=True)) * scale, weight, bias)


BINDINGS: Bindings = {
    "layer_norm": composite(_layer_norm),
}
