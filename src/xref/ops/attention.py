"""Attention, and the rotary embedding of its queries and keys."""

from math import inf
from typing import Any

import numpy as np

from xref.ops._moving import picked
from xref.spec import (
    Array,
    Draw,
    Example,
    Index,
    Input,
    Mask,
    Output,
    Sample,
    Value,
    backward,
    broadcast,
    m,
    operator,
    require,
)
from xref.spec.accuracy import ACCUMULATED, PROPAGATED


def _for_each_query_head(x: Value, query: Value) -> Value:
    require(min(x.ndim, query.ndim) >= 3, "grouped heads need an axis of heads")
    heads, groups = query.shape[-3], x.shape[-3]
    require(groups and heads % groups == 0, f"{heads} heads do not divide into {groups} groups")
    return m.move(lambda array: np.repeat(array, heads // groups, -3), x)


def _visible(
    shape: tuple[int, ...], attn_mask: Array | None, attn_bias: Value | None, is_causal: bool
) -> Array:
    visible = np.broadcast_to(np.tri(*shape[-2:], dtype=np.bool_) if is_causal else True, shape)
    for name, given in (("attn_mask", attn_mask), ("attn_bias", attn_bias)):
        fits = given is None or broadcast(given.shape, shape) == shape
        require(fits, f"{name} must broadcast to the scores' shape, {list(shape)}")
    visible = visible if attn_mask is None else visible & attn_mask
    return visible if attn_bias is None else visible & (attn_bias != -inf)


def _weights(logits: Value, visible: Array) -> Value:
    """The softmax of the visible logits, and zeros where there are none."""
    if not logits.size:
        return logits
    logits = m.where(visible, logits, -inf)
    top = m.argmax(logits, -1, keepdims=True)
    peak = m.take_along_axis(logits, top, -1).constant()
    shifted = m.where(visible, logits - peak, 0)
    if shifted.errors:
        # The other logits carry the peak's error. Were it all counted for the peak as well, huge
        # logits would admit any answer.
        is_top = np.arange(logits.shape[-1]) == top
        shifted.errors = tuple(np.where(is_top & (e > 2**-6), 2**-6, e) for e in shifted.errors)
    powers = m.where(visible, m.exp(shifted), 0)
    sees_some = np.asarray(visible.any(-1, keepdims=True))
    return powers / m.where(sees_some, powers.sum(-1, keepdims=True), 1)


def _no_empty_row(draw: Draw) -> Array:
    return np.asarray(draw.usual().astype(bool) | (np.arange(draw.shape[-1]) == 0))


def _modest(*shape: int) -> Input:
    """Queries that leave the softmax unsaturated, so that every key has a say in the result."""
    return Input(shape, range=(-0.25, 0.25))


_Q, _KV = _modest(2, 2, 3, 4), (2, 2, 5, 4)
_ONE_HOT = [[1.0, 0.0], [0.0, 1.0]]


@operator(
    PROPAGATED,
    [
        Sample((1, 2, 2, 2), (1, 2, 3, 2), (1, 2, 3, 2), scale=0.125),
        Sample(_Q, _KV, _KV),
        Sample(_Q, _KV, _KV, is_causal=True, scale=0.3),
        Sample(_Q, _KV, _KV, (3, 5)),
        Sample(_Q, _KV, _KV, None, (2, 1, 3, 5)),
        Sample(_modest(1, 4, 3, 4), (1, 2, 5, 4), (1, 2, 5, 4), enable_gqa=True),
        Sample(_modest(3, 4), (5, 4), (5, 3)),
        Sample((2, 2, 3, 4), _KV, _KV).edge("a saturated softmax"),
        Sample(_Q, _KV, _KV, Input((3, 5), fill=False)).edge("rows with every key masked"),
        Sample(_Q, _KV, _KV, (3, 5), (3, 5), is_causal=True).edge("every kind of mask"),
        Sample((2, 2, 0, 4), _KV, _KV).edge("no queries"),
        Sample((1, 1, 1, 2), *[Input((1, 1, 4099, 2), fill=1)] * 2).edge("many keys"),
        Sample(_Q, (2, 2, 5, 3), _KV).invalid("keys of another size"),
        Sample(_Q, _KV, _Q).invalid("fewer values than keys"),
    ],
    domain={"attn_mask": _no_empty_row},
    aliases=["sdpa", "dot_product_attention"],
    open_points="A query that sees no key. Infinite scores or values. Whether a mask hides a NaN.",
    examples=[
        Example([[1.0, 0.0]], _ONE_HOT, [[1.0], [0.0]], scale=1, gives=[[0.73105858]]),
        Example([[0.0, 0.0]] * 2, _ONE_HOT, [[2.0], [4.0]], is_causal=True, gives=[[2.0], [3.0]]),
    ],
)
def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Mask | None = None,
    attn_bias: Value | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Output:
    """softmax(scale query key^T + attn_bias) value, over (..., heads, positions, features). A query
    sees the keys where attn_mask is true, and if causal only up to its own position. attn_bias is
    the floating form of a mask. scale is 1 / sqrt(features) by default. With enable_gqa,
    neighbouring query heads share a head of key and value."""
    require(min(query.ndim, key.ndim, value.ndim) >= 2, "each operand needs at least two axes")
    require(query.shape[-1] == key.shape[-1], "query and key differ in features")
    require(key.shape[-2] == value.shape[-2], "key and value differ in positions")
    if enable_gqa:
        key, value = _for_each_query_head(key, query), _for_each_query_head(value, query)
    broadcast(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    factor = 1 / m.sqrt(max(query.shape[-1], 1)) if scale is None else m.lift(scale)
    # Kernels scale the query, or the query and the key, about as often as the scores.
    scores = m.matmul(query * factor, key.swapaxes(-1, -2))
    visible = _visible(scores.shape, attn_mask, attn_bias, is_causal)
    logits = scores if attn_bias is None else scores + m.where(visible, attn_bias, 0)
    rows = (m.isinf(logits) | (m.isnan(logits) & ~visible)).any(-1) | ~visible.any(-1)
    columns = (m.isinf(value) | (m.isnan(value) & ~visible.all())).any(-2, keepdims=True)
    customary = np.asarray(rows)[..., None] | columns
    return Output(m.matmul(_weights(logits, visible), value), customary=customary)


def _some_query_sees_no_key(*inputs: Any, **attrs: Any) -> Array:
    return np.asarray(np.any(scaled_dot_product_attention.formula(*inputs, **attrs).customary))


def _positions(draw: Draw) -> Array:
    return draw.below(draw.shapes["cos_cache"][0])


_X, _TABLE = (2, 2, 3, 8), (2, 3, 4)


@operator(
    ACCUMULATED,
    [
        Sample((1, 2, 3, 4), (1, 3, 2), (1, 3, 2)),
        Sample(_X, _TABLE, _TABLE),
        Sample(_X, _TABLE, _TABLE, interleaved=True),
        Sample(_X, (5, 4), (5, 4), (2, 3)),
        Sample(_X, (2, 3, 2), (2, 3, 2), rotary_embedding_dim=4),
        Sample((2, 3, 16), _TABLE, _TABLE, num_heads=2),
        Sample((2, 2, 0, 8), (2, 0, 4), (2, 0, 4)).edge("no positions"),
        Sample(_X, (2, 3, 2), (2, 3, 2)).invalid("caches of another size"),
        Sample((2, 3, 16), _TABLE, _TABLE).invalid("three axes and no num_heads"),
    ],
    domain={"cos_cache": (-1, 1), "sin_cache": (-1, 1), "position_ids": _positions},
    aliases=["rope"],
    examples=[
        Example([[[[1, 2, 3, 4]]]], [[[0, 1]]], [[[1, 0]]], gives=[[[[-3, 2, 1, 4]]]]),
        Example(
            [[[[1, 2, 3, 4]]]], [[[0, 1]]], [[[1, 0]]], interleaved=True, gives=[[[[-2, 1, 3, 4]]]]
        ),
    ],
)
def rotary_embedding(
    x: Value,
    cos_cache: Value,
    sin_cache: Value,
    position_ids: Index | None = None,
    *,
    interleaved: bool = False,
    rotary_embedding_dim: int = 0,
    num_heads: int = 0,
) -> Value:
    """Turns each pair (a, b) of a head's features into (a cos - b sin, a sin + b cos). x is (batch,
    heads, positions, features) or (batch, positions, num_heads features). The pairs are the two
    halves of the first rotary_embedding_dim features (0 for all), or neighbours if interleaved. The
    caches are (batch, positions, pairs), or tables whose rows position_ids picks."""
    require(x.ndim in (3, 4), "x must have three or four axes")
    if x.ndim == 3:
        require(num_heads > 0 and x.shape[2] % num_heads == 0, "num_heads must divide the features")
        heads = x.reshape(*x.shape[:2], num_heads, x.shape[2] // num_heads)
    else:
        heads = x.swapaxes(1, 2)
    width = rotary_embedding_dim or heads.shape[-1]
    require(0 <= width <= heads.shape[-1] and width % 2 == 0, f"cannot pair {width} features")
    require(cos_cache.shape == sin_cache.shape, "the caches differ in shape")
    cos, sin = cos_cache, sin_cache
    if position_ids is not None:
        require(cos.ndim == 2, "with position_ids the caches must have two axes")
        inside = (position_ids >= 0) & (position_ids < cos.shape[0])
        require(inside.all(), "a position is outside the caches")
        cos, sin = picked(cos, [position_ids]), picked(sin, [position_ids])
    wanted = (*heads.shape[:2], width // 2)
    fits = cos.shape in (wanted, (1, *wanted[1:]))
    require(fits, f"the caches must give angles of shape {list(wanted)}")
    cos, sin = cos[:, :, None], sin[:, :, None]
    pairs = np.arange(width).reshape(-1, 2).T if interleaved else np.arange(width).reshape(2, -1)
    a, b = heads[..., pairs[0]], heads[..., pairs[1]]
    turned = m.stack([a * cos - b * sin, a * sin + b * cos], -1 if interleaved else -2)
    result = m.concat([turned.reshape(*heads.shape[:3], width), heads[..., width:]], -1)
    return result.reshape(*x.shape) if x.ndim == 3 else result.swapaxes(1, 2)


scaled_dot_product_attention_backward = backward(
    scaled_dot_product_attention, kinks=_some_query_sees_no_key
)
rotary_embedding_backward = backward(rotary_embedding, constant=["cos_cache", "sin_cache"])
