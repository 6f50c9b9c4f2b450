import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.common.fused import with_numbers
from xref_adapters.tf_adapter import xp

BINDINGS: Bindings = {
    **with_numbers(xp),
    "add_n": tf.add_n,
    "bias_add": lambda x, bias, **attrs: tf.raw_ops.BiasAdd(value=x, bias=bias, **attrs),
    "bias_add_grad": lambda grad, **attrs: tf.raw_ops.BiasAddGrad(out_backprop=grad, **attrs),
}
