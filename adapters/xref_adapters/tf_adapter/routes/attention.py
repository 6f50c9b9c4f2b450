from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.attention import attention, rotary_embedding
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.guards import eagerly

_ROTARY = rotary_embedding(xp, xp.take).compute


def _rotary_embedding(x: Any, cos: Any, sin: Any, position_ids: Any, **attrs: Any) -> Any:
    compute = _ROTARY if position_ids is None else eagerly(_ROTARY)
    return compute(x, cos, sin, position_ids, **attrs)


BINDINGS: Bindings = {
    "scaled_dot_product_attention": attention(xp, tf.matmul, tf.nn.softmax),
    "rotary_embedding": composite(_rotary_embedding),
}
