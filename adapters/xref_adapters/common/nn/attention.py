"""Attention and rotary embeddings, composed of products and elementwise steps."""

from functools import partial
from math import inf, sqrt
from typing import Any

import numpy as np

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.stability import in_float32


def visible_keys(xp: Any, query: Any, key: Any, attn_mask: Any, is_causal: bool | str) -> Any:
    """One mask that says which keys each query sees, or None for all."""
    if not is_causal:
        return attn_mask
    queries, keys = query.shape[-2], key.shape[-2]
    shift = keys - queries if is_causal == "bottom_right" else 0
    causal = xp.asarray(np.tri(queries, keys, shift, dtype=bool))
    return causal if attn_mask is None else causal & attn_mask


def _attention(
    xp: Any,
    matmul: Compute,
    softmax: Compute,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any,
    attn_bias: Any,
    *,
    is_causal: bool | str,
    scale: float | None,
    enable_gqa: bool,
) -> Any:
    def for_each_query_head(x: Any) -> Any:
        need(x.shape[-3] and query.shape[-3] % x.shape[-3] == 0)
        groups = np.arange(x.shape[-3]).repeat(query.shape[-3] // x.shape[-3])
        return xp.take(x, groups, len(x.shape) - 3)

    need(min(len(x.shape) for x in (query, key, value)) >= 2 + enable_gqa)
    if enable_gqa:
        key, value = for_each_query_head(key), for_each_query_head(value)
    factor = 1 / sqrt(max(query.shape[-1], 1)) if scale is None else scale
    need("float" in query.dtype.name)
    scores = matmul(query * xp.asarray(factor, query.dtype), xp.moveaxis(key, -1, -2))
    logits = scores if attn_bias is None else scores + attn_bias
    if (visible := visible_keys(xp, query, key, attn_mask, is_causal)) is not None:
        logits = xp.where(visible, logits, xp.asarray(-inf, logits.dtype))
    need(tuple(logits.shape) == tuple(scores.shape))  # only the masks may broadcast
    return matmul(softmax(logits), value)


def attention(xp: Any, matmul: Compute, softmax: Compute, *why: str) -> Route:
    """`softmax` works along the last axis."""
    return composite(in_float32(xp, partial(_attention, xp, matmul, softmax)), *why)


def _rotary_embedding(
    xp: Any,
    take: Compute,
    x: Any,
    cos: Any,
    sin: Any,
    position_ids: Any,
    *,
    interleaved: bool,
    rotary_embedding_dim: int,
    num_heads: int,
) -> Any:
    flat = len(x.shape) == 3
    need(len(x.shape) == 4 or (flat and num_heads > 0))
    if flat:
        heads = xp.reshape(x, (*x.shape[:2], num_heads, x.shape[2] // num_heads))
    else:
        heads = xp.moveaxis(x, 1, 2)
    if position_ids is not None:
        need(len(cos.shape) == 2 and tuple(cos.shape) == tuple(sin.shape))
        need(((np.asarray(position_ids) >= 0) & (np.asarray(position_ids) < cos.shape[0])).all())
        cos, sin = take(cos, position_ids, 0), take(sin, position_ids, 0)
    width = rotary_embedding_dim or heads.shape[-1]
    need(0 <= width <= heads.shape[-1] and width % 2 == 0)
    need(tuple(cos.shape) == tuple(sin.shape) == (*cos.shape[:1], heads.shape[1], width // 2))
    cos, sin = cos[:, :, None], sin[:, :, None]
    if interleaved:
        a, b = heads[..., 0:width:2], heads[..., 1:width:2]
    else:
        a, b = heads[..., : width // 2], heads[..., width // 2 : width]
    pairs = xp.stack([a * cos - b * sin, a * sin + b * cos], -1 if interleaved else -2)
    turned = xp.concatenate([xp.reshape(pairs, (*heads.shape[:3], width)), heads[..., width:]], -1)
    return xp.reshape(turned, x.shape) if flat else xp.moveaxis(turned, 2, 1)


def rotary_embedding(xp: Any, take: Compute, *why: str) -> Route:
    return composite(partial(_rotary_embedding, xp, take), *why)
