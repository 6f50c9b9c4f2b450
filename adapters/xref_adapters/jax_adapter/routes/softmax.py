import jax

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "softmax": jax.nn.softmax,
}
