"""Attention, and the rotary embedding of its queries and keys."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import inf
from typing import Any, Literal, TypeAlias

import numpy as np

from xref.numerics.arithmetic import current
from xref.numerics.error_model import REACH
from xref.numerics.exponentials import softmax
from xref.numerics.mistakes import Cause, Mistake
from xref.ops.common.copying import picked
from xref.ops.common.registers import in_registers
from xref.records.kinds import Kind
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import ACCUMULATED, PROPAGATED
from xref.spec.checks import broadcast, require
from xref.spec.derive import folded
from xref.spec.draw import Draw
from xref.spec.operator import Convention, Operator
from xref.spec.signature import Index, Mask
from xref.spec.tiling import Part, Spans, Tiling, numbered

FAMILY = "attention"
Causal: TypeAlias = bool | Literal["bottom_right"]

_SHIFTS = (
    Mistake(Cause.SHIFTED_MASK, "The causal mask is shifted: each query sees one key more.", (1,)),
    Mistake(Cause.SHIFTED_MASK, "The causal mask is shifted: each query sees one key less.", (-1,)),
)
_BOTTOM_RIGHT = Mistake(
    Cause.BOTTOM_RIGHT_MASK,
    'The causal mask is aligned bottom-right; is_causal="bottom_right" chooses that.',
)
_HEADS_IN_TURN = Mistake(
    Cause.ATTRIBUTE, "Query heads take the heads of key and value in turn, not in groups."
)


@dataclass(frozen=True)
class _Queries:
    """Stands for is_causal in a tile, whose queries start at `first` of `count`."""

    is_causal: Causal
    first: int
    count: int


def _for_each_query_head(x: Value, query: Value) -> Value:
    require(min(x.ndim, query.ndim) >= 3, "grouped heads need an axis of heads")
    heads, groups = query.shape[-3], x.shape[-3]
    require(groups and heads % groups == 0, f"{heads} heads do not divide into {groups} groups")
    if groups == 1:
        return x
    in_turn = m.mistaken(_HEADS_IN_TURN)
    order = np.arange(heads) % groups if in_turn else np.arange(heads) // (heads // groups)
    return m.move(lambda array: np.take(array, order, -3), x)


def _last_keys(is_causal: Causal | _Queries, queries: int, keys: int) -> Array | None:
    """A column of the last key that each query sees, if the mask is causal."""
    tile = is_causal if isinstance(is_causal, _Queries) else _Queries(is_causal, 0, queries)
    if not tile.is_causal:
        return None
    mistake = m.mistaken(*[_BOTTOM_RIGHT] * (tile.is_causal is True), *_SHIFTS)
    shift = keys - tile.count if tile.is_causal is not True or mistake == _BOTTOM_RIGHT else 0
    shift += mistake.how[0] if mistake and mistake in _SHIFTS else 0
    return np.arange(queries)[:, None] + (tile.first + shift)


def _visible(
    shape: tuple[int, ...], attn_mask: Array | None, attn_bias: Value | None, last: Array | None
) -> Array | None:
    """The keys that each query sees, in a shape that broadcasts to the scores'; None for all."""
    for name, given in (("attn_mask", attn_mask), ("attn_bias", attn_bias)):
        fits = given is None or broadcast(given.shape, shape) == shape
        require(fits, f"{name} must broadcast to the scores' shape, {list(shape)}")
    masks = [] if last is None else [np.arange(shape[-1]) <= last]
    masks += [] if attn_mask is None else [attn_mask]
    masks += [] if attn_bias is None else [attn_bias != -inf]
    if not masks:
        return None
    visible = reduce(np.logical_and, masks)
    return np.broadcast_to(visible, broadcast(visible.shape, shape[-2:]))


def _other_scales(scale: float | None, features: int) -> Iterator[Mistake]:
    right = features**-0.5 if scale is None else scale
    others = {
        "The scores are not scaled": 1.0,
        "The scores are divided by the number of features, not by its root": 1 / features,
        "The scale is that of a padded head": (1 << (features - 1).bit_length()) ** -0.5,
        "The scores go into exp2 without a factor of log2(e)": right * math.log(2),
        "The scores go into exp with a factor of log2(e)": right / math.log(2),
    }
    for reason, other in others.items():
        if other != right:
            sentence = f"{reason}: it is the answer for scale={other:.4g}, not {right:.4g}."
            yield Mistake(Cause.ATTRIBUTE, sentence, (other,), is_subtle=False)


def _factor(scale: float | None, features: int) -> Value:
    if current().mistake and (mistake := m.mistaken(*_other_scales(scale, max(features, 1)))):
        return m.lift(mistake.how[0])
    if scale is not None:
        return m.lift(scale)
    # It is worked out once, and then held as any constant is.
    with in_registers():
        factor = 1 / m.sqrt(max(features, 1))
    return m.as_written(factor, m.lift(float(factor.nearest())))


def _attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Array | None,
    attn_bias: Value | None,
    *,
    is_causal: Causal | _Queries,
    scale: float | None,
    enable_gqa: bool,
    spreads_blind_queries: bool = False,
) -> Output:
    require(min(query.ndim, key.ndim, value.ndim) >= 2, "each operand needs at least two axes")
    require(query.shape[-1] == key.shape[-1], "query and key differ in features")
    require(key.shape[-2] == value.shape[-2], "key and value differ in positions")
    if enable_gqa:
        key, value = _for_each_query_head(key, query), _for_each_query_head(value, query)
    broadcast(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    shape = (*broadcast(query.shape[:-2], key.shape[:-2]), query.shape[-2], key.shape[-2])
    last = _last_keys(is_causal, *shape[-2:])
    visible = _visible(shape, attn_mask, attn_bias, last)
    is_finite = all(m.isfinite(x).all() for x in (query, key, value))
    if last is not None and last.size and attn_bias is None and is_finite and last[0] >= 0:
        assert visible is not None
        if not (current().mistake or spreads_blind_queries):  # keys that nobody sees cost time
            seen = slice(int(last[-1, 0]) + 1)
            key, value, visible = key[..., seen, :], value[..., seen, :], visible[..., seen]
    # Kernels scale the query, or the query and the key, about as often as the scores.
    logits = m.matmul(query * _factor(scale, query.shape[-1]), key.swapaxes(-1, -2))
    if attn_bias is not None:
        logits = logits + m.where(attn_bias != -inf, attn_bias, 0)
    blind = np.asarray(not shape[-1] if visible is None else ~visible.any(-1, keepdims=True))
    weights = softmax(logits, -1, visible)[0] if logits.size else logits
    if spreads_blind_queries:
        weights = m.where(blind, 1 / max(shape[-1], 1), weights)
    customary = blind
    if not (is_finite and attn_bias is None):
        hidden = np.asarray(False) if visible is None else ~visible
        rows = (m.isinf(logits) | (m.isnan(logits) & hidden)).any(-1, keepdims=True)
        columns = (m.isinf(value) | (m.isnan(value) & hidden.any())).any(-2, keepdims=True)
        customary = blind | rows | columns
    return Output(m.matmul(weights, value), customary=customary)


def _by_heads_and_queries(
    query: Array, key: Array, value: Array, *masks: Array | None, **attrs: Any
) -> Tiling:
    rank = max(query.ndim, key.ndim, value.ndim)
    heads = [*(["batch"] if rank == 4 else numbered(rank - 3)), *["head"] * (rank > 2)]
    queries, keys = [*heads, "row", None], [*heads, None, None]
    lengths, batch = {}, [x.shape[:-2] for x in (query, key, value)]
    if attrs["enable_gqa"]:
        batch = [query.shape[:-2], *((*x.shape[:-3], 1) for x in (key, value))]
        if max(key.shape[-3], value.shape[-3]) > 1:
            lengths["head"] = math.gcd(*(n for n in (key.shape[-3], value.shape[-3]) if n > 1))

    def adjust(part: Part, spans: Spans) -> Part:
        first = spans["row"].start if "row" in spans else 0
        if isinstance(given := attrs["is_causal"], _Queries):
            return part.with_attrs(is_causal=replace(given, first=given.first + first))
        return part.with_attrs(is_causal=_Queries(given, first, query.shape[-2]))

    scores = math.prod(broadcast(*batch)) * query.shape[-2] * key.shape[-2]
    elements = max(scores // 2, query.size)  # the keys are read again for each tile
    return Tiling(
        [queries, keys, [*heads, None, "feature"], queries, queries],
        [[*heads, "row", "feature"]],
        elements,
        lengths,
        adjust,
        beside=["feature"],
    )


def _no_empty_row(draw: Draw) -> Array:
    return np.asarray(draw.usual().astype(bool) | (np.arange(draw.shape[-1]) == 0))


def _modest(*shape: int) -> Input:
    """Queries that leave the softmax unsaturated, so that every key has a say in the result."""
    return Input(shape, range=(-0.25, 0.25))


def _varied(*shape: int) -> Input:
    """Queries and keys whose scores spread by more than 1, so that a running maximum grows."""
    return Input(shape, range=(-2, 2))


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
        *(
            Sample(
                _varied(1, 1, queries, 8), _varied(1, 1, keys, 8), (1, 1, keys, 4), is_causal=True
            )
            .edge(f"{queries} causal queries over {keys} keys")
            .only(["float32", "float16", "bfloat16"])
            for queries, keys in ((161, 161), (37, 293))
        ),
        Sample(_Q, (2, 2, 5, 3), _KV).invalid("keys of another size"),
        Sample(_Q, _KV, _Q).invalid("fewer values than keys"),
    ],
    domain={"attn_mask": _no_empty_row},
    tiling=_by_heads_and_queries,
    aliases=["sdpa", "dot_product_attention"],
    open_points="A query that sees no key. Infinite scores or values. Whether a mask hides a NaN.",
    examples=[
        Example([[1.0, 0.0]], _ONE_HOT, [[1.0], [0.0]], scale=1, gives=[[0.73105858]]),
        Example([[0.0, 0.0]] * 2, _ONE_HOT, [[2.0], [4.0]], is_causal=True, gives=[[2.0], [3.0]]),
    ],
    long=lambda n, data: Sample(_varied(1, 2, 4, 16), _varied(1, 2, n, 16), data(1, 2, n, 4)),
    masked=["attn_bias"],
)
def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Mask | None = None,
    attn_bias: Value | None = None,
    *,
    is_causal: Causal = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Output:
    """softmax(scale query key^T + attn_bias) value, over (..., heads, positions, features). A query
    sees the keys where attn_mask is true, and if causal only up to its own position. With
    is_causal="bottom_right" the last query is at the last key's position. attn_bias is
    the floating form of a mask. scale is 1 / sqrt(features) by default. With enable_gqa,
    neighbouring query heads share a head of key and value."""
    attrs: dict[str, Any] = {"is_causal": is_causal, "scale": scale, "enable_gqa": enable_gqa}
    return _attention(query, key, value, attn_mask, attn_bias, **attrs)


def _through_the_saved_output(
    grad: Value, inputs: Sequence[Any], attrs: Mapping[str, Any]
) -> Value:
    """Zeros, with the error that fused kernels add to the query's gradient.

    They take the sum of grad times the output from each key's term. Its error is the same for all
    keys, and so comes out in full, times the mean key. As it is one number for a whole row, and
    rows are tested as a whole, its reach counts as two deviations.
    """
    query, key, value, *masks = inputs
    batch = broadcast(key.shape[:-2], value.shape[:-2])
    both = m.concat([x.broadcast_to((*batch, *x.shape[-2:])) for x in (value, key)], -1)
    means = m.lift(_attention(query, key, both, *masks, **attrs).value)
    output, mean_key = means[..., : value.shape[-1]], m.unrounded(means[..., value.shape[-1] :])
    total = (grad * output).sum(-1, keepdims=True)
    factor = m.unrounded(_factor(attrs["scale"], query.shape[-1])) * (REACH / 2)
    return (total - m.unrounded(total)) * factor * mean_key


def _attention_backward() -> Operator:
    """A query whose result is implementation-defined leaves its own gradient so. It may make NaN
    of the keys' and values' in its head, but no other number."""
    op = scaled_dot_product_attention
    gradient = backward(
        op, open_points="The gradient of a query that sees no key, and at NaN or infinity."
    )

    def formula(grad: Value, *inputs: Any, **attrs: Any) -> list[Output]:
        query, key, value, attn_mask, attn_bias = inputs
        outputs: list[Output] = gradient.formula(grad, *inputs, **attrs)
        if current().model and isinstance(of_query := outputs[0].value, Value) and key.size:
            shared = _through_the_saved_output(grad, inputs, attrs)
            if shared.shape == of_query.shape:  # no fused kernel broadcasts its queries
                of_query = of_query.with_error(of_query.error + shared.error)
                outputs[0] = replace(outputs[0], value=of_query)
        shape = (*grad.shape[:-1], key.shape[-2])
        last = _last_keys(attrs["is_causal"], *shape[-2:])
        visible = _visible(shape, attn_mask, attn_bias, last)
        if visible is None or (sees := visible.any(-1, keepdims=True)).all():
            return outputs
        rows = np.broadcast_to(~sees, (*shape[:-1], 1))
        heads = rows.any(-2, keepdims=True)

        def of_keys(x: Value) -> Array:
            grouped = heads
            if attrs["enable_gqa"]:
                grouped = heads.reshape(*heads.shape[:-3], x.shape[-3], -1, 1, 1).any(-3)
            return np.asarray(folded(grouped, x.shape))

        marks = [Output(query, customary=folded(rows, query.shape))]
        marks += [Output(x, limit=of_keys(x)) for x in (key, value)]
        if attn_bias is not None:
            marks.append(Output(attn_bias, customary=folded(rows, attn_bias.shape)))
        return [output.with_marks_of(mark) for output, mark in zip(outputs, marks, strict=True)]

    evenly = backward(replace(op, formula=partial(_attention, spreads_blind_queries=True))).formula
    meaning = "a query that sees no key attends to all keys alike"
    return replace(
        gradient, formula=formula, conventions=[Convention(Kind.MASKED_ROW, meaning, evenly)]
    )


def _by_positions(x: Array, cos: Array, sin: Array, ids: Array | None, **attrs: Any) -> Tiling:
    labels = ["batch", "head", "row", None] if x.ndim == 4 else ["batch", "row", None]
    caches = () if ids is not None else ["batch", "row", None]
    return Tiling([labels, caches, caches, ["batch", "row"]], [labels])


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
    tiling=_by_positions,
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


scaled_dot_product_attention_backward = _attention_backward()
rotary_embedding_backward = backward(rotary_embedding, constant=["cos_cache", "sin_cache"])
