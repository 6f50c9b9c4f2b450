import tensorflow as tf

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "exp": tf.exp,
    "log": tf.math.log,
}
