import tensorflow as tf

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "broadcast_to": lambda x, *, shape: tf.broadcast_to(x, tf.constant(shape, tf.int64)),
}
