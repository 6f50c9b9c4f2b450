import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.attention import attention, rotary_embedding
from xref_adapters.tf_adapter import xp

BINDINGS: Bindings = {
    "scaled_dot_product_attention": attention(xp, tf.matmul, tf.nn.softmax),
    "rotary_embedding": rotary_embedding(xp, xp.take),
}
