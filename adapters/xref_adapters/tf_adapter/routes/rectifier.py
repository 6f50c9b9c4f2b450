import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.rectifier import rectifiers
from xref_adapters.tf_adapter import xp

_SHARED = {name: composite(compute) for name, compute in rectifiers(xp).items()}

BINDINGS: Bindings = {
    **_SHARED,
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "leaky_relu": [
        lambda x, *, negative_slope: tf.nn.leaky_relu(x, negative_slope),
        composite(_SHARED["leaky_relu"].compute, "its own holds the slope in float32"),
    ],
}
