import tensorflow as tf

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "gelu": lambda x, *, approximate: tf.nn.gelu(x, approximate == "tanh"),
}
