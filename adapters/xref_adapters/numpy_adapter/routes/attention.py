from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.attention import attention, rotary_embedding
from xref_adapters.numpy_adapter.routes.affine import matmul_in_dtype


def _softmax(x: Any) -> Any:
    if not x.size:
        return x
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


BINDINGS: Bindings = {
    "scaled_dot_product_attention": attention(np, matmul_in_dtype, _softmax),
    "rotary_embedding": rotary_embedding(np, np.take),
}
