"""TensorFlow's routes for casts and quantization."""

import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.quant import Quantizer
from xref_adapters.tf_adapter import xp

BINDINGS: Bindings = {
    "cast": lambda x, *, dtype: tf.cast(x, tf.as_dtype(dtype)),
    **Quantizer(xp, xp.astype).routes(),
}
