import tensorflow as tf

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "lgamma": tf.math.lgamma,
}
