import tensorflow as tf

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "softmax": tf.nn.softmax,
}
