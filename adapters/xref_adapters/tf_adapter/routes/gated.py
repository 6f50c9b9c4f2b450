import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.gated import gated_units
from xref_adapters.tf_adapter.routes.activation import gelu

BINDINGS: Bindings = gated_units(tf.sigmoid, tf.nn.silu, gelu, tf.nn.relu)
