import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(tf.math, "real imag conj angle"),
    "complex": tf.complex,
    "polar": composite(lambda size, angle: tf.complex(size * tf.cos(angle), size * tf.sin(angle))),
}
