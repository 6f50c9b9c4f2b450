import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.fft import transforms

BINDINGS: Bindings = {
    **transforms(jnp.fft),
    "fftfreq": jnp.fft.fftfreq,
    "rfftfreq": jnp.fft.rfftfreq,
}
