import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.quantization import Quantizer

BINDINGS: Bindings = Quantizer(jnp, jnp.astype).routes()
