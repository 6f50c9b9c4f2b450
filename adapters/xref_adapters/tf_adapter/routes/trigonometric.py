import tensorflow as tf

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "tanh": tf.tanh,
}
