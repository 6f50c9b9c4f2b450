import tensorflow as tf

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "cast": lambda x, *, dtype: tf.cast(x, tf.as_dtype(dtype)),
}
