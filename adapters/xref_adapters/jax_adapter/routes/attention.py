from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, need
from xref_adapters.common.attention import attention, rotary_embedding
from xref_adapters.jax_adapter.guards import reading_values


def _dot_product_attention(
    query: Any, key: Any, value: Any, mask: Any, bias: Any, *, enable_gqa: bool, **attrs: Any
) -> Any:
    """It takes positions before heads, and always groups the heads."""
    need(query.ndim == key.ndim == 4 and key.shape == value.shape)
    need(query.shape[0] == key.shape[0] and (enable_gqa or query.shape[1] == key.shape[1]))
    operands = (x.swapaxes(1, 2) for x in (query, key, value))
    return jax.nn.dot_product_attention(*operands, bias, mask, **attrs).swapaxes(1, 2)


BINDINGS: Bindings = reading_values(
    {
        "scaled_dot_product_attention": [
            _dot_product_attention,
            attention(jnp, jnp.matmul, jax.nn.softmax, "it spells attention out, for any shapes"),
        ],
        "rotary_embedding": rotary_embedding(jnp, jnp.take),
    },
    "rotary_embedding",
)
