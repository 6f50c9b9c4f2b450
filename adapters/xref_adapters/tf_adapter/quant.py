"""TensorFlow's routes for casts and quantization."""

from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, need
from xref_adapters.common.conversion import clamped_cast, plain_cast
from xref_adapters.common.quant import Quantizer
from xref_adapters.tf_adapter import xp


def _dtype_named(name: str) -> Any:
    need(hasattr(tf, name) or hasattr(tf.dtypes.experimental, name))
    return tf.as_dtype(name)


def _astype(x: Any, dtype: str) -> Any:
    return tf.cast(x, _dtype_named(dtype))


BINDINGS: Bindings = {
    "cast": [
        plain_cast(_astype, overflows=True),
        clamped_cast(_astype, tf.clip_by_value, _dtype_named),
    ],
    **Quantizer(xp, _astype, _dtype_named, tf.reduce_max).routes(),
}
