import jax

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "gelu": lambda x, *, approximate: jax.nn.gelu(x, approximate == "tanh"),
}
