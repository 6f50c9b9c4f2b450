import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.complex_numbers import polar
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(tf.math, "real imag conj angle"),
    "complex": tf.complex,
    "polar": polar(tf, tf.complex),
}
