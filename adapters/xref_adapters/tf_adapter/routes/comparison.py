import tensorflow as tf

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "maximum": tf.maximum,
    "where": tf.where,
}
