from math import inf
from typing import Any

import torch
from torch.nn import functional
from torch.onnx import ops

from xref.adapter import Bindings, need
from xref_adapters.common.attention import rotary_embedding, visible_keys


def _attention(
    query: Any, key: Any, value: Any, mask: Any, bias: Any, *, is_causal: bool, **attrs: Any
) -> Any:
    """It takes one of a boolean mask, a floating one and is_causal, so several are merged."""
    if mask is not None or bias is not None:
        need(min(query.ndim, key.ndim) >= 2)
        mask, is_causal = visible_keys(torch, query, key, mask, is_causal), False
    if bias is not None:
        mask = bias if mask is None else torch.where(mask, bias, -inf)
    return functional.scaled_dot_product_attention(
        query, key, value, mask, is_causal=is_causal, **attrs
    )


BINDINGS: Bindings = {
    "scaled_dot_product_attention": _attention,
    "rotary_embedding": [
        ops.rotary_embedding,
        rotary_embedding(torch, lambda table, rows, axis: table[rows], "its own has no gradient"),
    ],
}
