from math import inf
from typing import Any

import torch
from torch.nn import functional
from torch.onnx import ops

from xref.adapter import Bindings, composite, need
from xref_adapters.common.attention import rotary_embedding, visible_keys
from xref_adapters.torch_adapter.casting import need_no_masks


def _count_of_masks(mask: Any, bias: Any, is_causal: bool | str) -> int:
    """Its own causal mask is aligned top-left, so that the other counts as one too many."""
    causal = 2 if is_causal == "bottom_right" else bool(is_causal)
    return (mask is not None) + (bias is not None) + causal


def _attention(query: Any, key: Any, value: Any, mask: Any, bias: Any, **attrs: Any) -> Any:
    need(_count_of_masks(mask, bias, attrs["is_causal"]) <= 1)
    # It has one argument for both, and tells them apart by the dtype.
    need((mask is None or mask.dtype == torch.bool) and (bias is None or bias.dtype != torch.bool))
    given = bias if mask is None else mask
    return functional.scaled_dot_product_attention(query, key, value, given, **attrs)


def _with_one_mask(
    query: Any, key: Any, value: Any, mask: Any, bias: Any, *, is_causal: bool | str, **attrs: Any
) -> Any:
    need(_count_of_masks(mask, bias, is_causal) > 1 and min(query.ndim, key.ndim) >= 2)
    mask = visible_keys(torch, query, key, mask, is_causal)
    if bias is not None:
        mask = bias if mask is None else torch.where(mask, bias, -inf)
    return functional.scaled_dot_product_attention(query, key, value, mask, **attrs)


def _rotary_embedding(x: Any, cos: Any, sin: Any, position_ids: Any, **attrs: Any) -> Any:
    need_no_masks(position_ids)
    return ops.rotary_embedding(x, cos, sin, position_ids, **attrs)


_ROTATION = rotary_embedding(torch, lambda table, rows, axis: table[rows.long()])


def _rotated(x: Any, cos: Any, sin: Any, position_ids: Any, **attrs: Any) -> Any:
    positions = None if position_ids is None else position_ids.cpu()  # NumPy checks their range
    return _ROTATION.compute(x, cos, sin, positions, **attrs)


BINDINGS: Bindings = {
    "scaled_dot_product_attention": [
        _attention,
        composite(_with_one_mask, "it takes one of a boolean mask, a floating one and is_causal"),
    ],
    "rotary_embedding": [_rotary_embedding, composite(_rotated, "its own has no gradient")],
}
