from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.complex_numbers import polar
from xref_adapters.common.naming import own


def _complex(real: Any, imag: Any) -> Any:
    return jax.lax.complex(*jnp.broadcast_arrays(real, imag))


BINDINGS: Bindings = {
    **own(jnp, "real imag conj angle"),
    "complex": _complex,
    "polar": polar(jnp, _complex),
}
