import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.products import by_equation

BINDINGS: Bindings = {"einsum": by_equation(tf.einsum)}
