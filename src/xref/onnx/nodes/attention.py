"""Attention and rotary embeddings, ONNX's and ONNX Runtime's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import Result, Tensor, Translations, only, plus, run

_HIDES = -1e4  # ONNX Runtime's own score for a masked key


def _by_head(x: Tensor, heads: int) -> Tensor:
    """(batch, heads, positions, features)"""
    return x if x.ndim == 4 else x.reshape((*x.shape[:2], heads, -1)).transpose([0, 2, 1, 3])


def _merged(x: Result) -> Result:
    return x.transpose([0, 2, 1, 3]).reshape((x.shape[0], x.shape[2], -1))


def _after(past: Array | None, x: Tensor) -> Tensor:
    if past is None or not past.size:
        return x
    return (
        run("concat", [past, x], axis=2) if isinstance(x, Result) else np.concatenate([past, x], 2)
    )


def _attended(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    visible: Array | None,
    bias: Array | None,
    scale: float | None,
    past: int | None,
) -> Result:
    """It is causal if the queries come after so many `past` keys."""
    if past is not None and (past or visible is not None or bias is not None):
        causal = np.tri(query.shape[2], key.shape[2], past, dtype=bool)
        visible, past = causal if visible is None else causal & visible, None
    attrs = {"is_causal": past is not None, "scale": scale or None}
    attrs["enable_gqa"] = query.shape[1] != key.shape[1]
    return run("scaled_dot_product_attention", query, key, value, visible, bias, **attrs)


def _attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    lengths: Array | None = None,
    *,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    is_causal: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = 1,
    qk_matmul_output_mode: int = 0,  # of the fourth output
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> list[Tensor]:
    only(not softcap and max(left_window_size, right_window_size) < 0, "it has a cap or a window")
    only(lengths is None, "its keys are padded")
    only(softmax_precision in (1, 11) or q.itemsize == 2, "its softmax is narrower than its inputs")
    key, value = (
        _after(past_key, _by_head(k, kv_num_heads)),
        _after(past_value, _by_head(v, kv_num_heads)),
    )
    only(mask is None or mask.shape[-1] == key.shape[2], "its mask is shorter than its keys")
    visible, bias = (mask, None) if mask is None or mask.dtype == bool else (None, mask)
    past = (0 if past_key is None else past_key.shape[2]) if is_causal else None
    y = _attended(_by_head(q, q_num_heads), key, value, visible, bias, scale, past)
    return [y if q.ndim == 4 else _merged(y), key, value]


def _visible(mask: Array | None, batch: int, keys: int, filter_value: float) -> Array | None:
    """From a mask of ones and zeros, or from where each row's keys end and then begin."""
    if mask is None:
        return None
    only(filter_value <= _HIDES, "its mask does not hide")
    if mask.ndim == 1:
        only(len(mask) in (batch, 2 * batch), "its mask is packed")
        begins = mask[batch:, None] if len(mask) > batch else 0
        mask = (np.arange(keys) < mask[:batch, None]) & (np.arange(keys) >= begins)
    only(mask.ndim < 4 and mask.shape[-1] == keys, "its mask is longer than its keys")
    visible = mask.reshape(batch, 1, -1, keys) > 0
    return None if visible.all() else visible


def _masked(
    heads: Sequence[Tensor],
    mask: Array | None,
    bias: Array | None,
    *,
    scale: float = 0.0,
    unidirectional: int = 0,
    mask_filter_value: float = _HIDES,
) -> Result:
    query, key, value = heads
    queries, keys = query.shape[2], key.shape[2]
    visible = _visible(mask, query.shape[0], keys, mask_filter_value)
    if visible is not None:
        causal = np.tri(queries, keys, keys - queries if unidirectional else keys, dtype=bool)
        only((visible & causal).any(-1).all(), "a query sees no key, which is left open")
    past = keys - queries if unidirectional else None
    return _merged(_attended(query, key, value, visible, bias, scale, past))


def _with_projection(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    past: Array | None = None,
    attention_bias: Array | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    **attrs: Any,
) -> list[Result]:
    only(not (do_rotary or past_present_share_buffer), "it rotates, or shares its cache")
    cuts = np.cumsum(qkv_hidden_sizes)[:2] if qkv_hidden_sizes else 3
    biases = [None] * 3 if bias is None else np.split(bias, cuts)
    query, key, value = (
        _by_head(run("linear", x, w, b), num_heads)
        for w, b in zip(np.split(weights.T, cuts), biases, strict=True)
    )
    if past is not None:
        key, value = _after(past[0], key), _after(past[1], value)
    return [_masked([query, key, value], mask, attention_bias, **attrs), run("stack", [key, value])]


def _multi_head(
    q: Array,
    k: Array | None = None,
    v: Array | None = None,
    bias: Array | None = None,
    mask: Array | None = None,
    attention_bias: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    *,
    num_heads: int,
    **attrs: Any,
) -> list[Tensor]:
    only(k is not None and v is not None, "its inputs are packed")
    assert k is not None and v is not None
    biases = [None] * 3 if bias is None else np.split(bias, [q.shape[2], 2 * q.shape[2]])
    # Keys and values that come by head have their bias already.
    query, key, value = (
        _by_head(plus(x, b if x.ndim == 3 else None), num_heads)
        for x, b in zip((q, k, v), biases, strict=True)
    )
    key, value = _after(past_key, key), _after(past_value, value)
    is_cross = key.shape[2] != q.shape[1] + (0 if past_key is None else past_key.shape[2])
    only(not (is_cross and attrs.get("unidirectional")), "its causal mask is left open")
    return [_masked([query, key, value], mask, attention_bias, **attrs), key, value]


def _rotated(
    x: Tensor,
    positions: Array,
    cos: Array,
    sin: Array,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
    is_packed_batching: int = 0,
) -> Result:
    only(scale == 1 and not is_packed_batching, "it is scaled or packed")
    length = x.shape[-2]
    if positions.size == 1:  # it is the first of them
        positions = np.broadcast_to(positions.item() + np.arange(length), (x.shape[0], length))
    width = rotary_embedding_dim or 2 * cos.shape[1]
    heads = 0 if x.ndim == 4 else num_heads or x.shape[2] // width
    attrs = {"interleaved": bool(interleaved), "rotary_embedding_dim": width, "num_heads": heads}
    return run(
        "rotary_embedding", x, cos[:, : width // 2], sin[:, : width // 2], positions, **attrs
    )


def _grouped(
    q: Array,
    k: Array | None,
    v: Array | None,
    past_key: Array | None,
    past_value: Array | None,
    last_keys: Array,
    total: Array,
    cos: Any = None,
    sin: Any = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    local_window_size: int = -1,
    softcap: float = 0.0,
    smooth_softmax: int = -1,
) -> list[Tensor]:
    past = 0 if past_key is None else past_key.shape[2]
    keys = past + q.shape[1]
    only((last_keys == keys - 1).all() and total.item() == keys, "its keys are padded")
    only(not softcap and smooth_softmax < 1, "its softmax is capped or smoothed")
    only(not 0 <= local_window_size < keys, "it has a window")
    if k is None or v is None:
        size = q.shape[2] // (num_heads + 2 * kv_num_heads)
        q, k, v = np.split(q, [num_heads * size, (num_heads + kv_num_heads) * size], 2)
    query, key, value = _by_head(q, num_heads), _by_head(k, kv_num_heads), _by_head(v, kv_num_heads)
    if do_rotary:
        query, key = (
            _rotated(x, np.array(past), cos, sin, interleaved=rotary_interleaved)
            for x in (query, key)
        )
    key, value = _after(past_key, key), _after(past_value, value)
    return [_merged(_attended(query, key, value, None, None, scale, past)), key, value]


NODES: Translations = {
    "Attention": _attention,
    "RotaryEmbedding": lambda *inputs, interleaved=0, **attrs: run(
        "rotary_embedding", *inputs, interleaved=bool(interleaved), **attrs
    ),
    "com.microsoft.Attention": _with_projection,
    "com.microsoft.GroupQueryAttention": _grouped,
    "com.microsoft.MultiHeadAttention": _multi_head,
    "com.microsoft.RotaryEmbedding": _rotated,
}
