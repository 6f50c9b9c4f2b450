from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.normalization import Norms


def _moments(x: Any, over: tuple[int, ...]) -> Any:
    return jnp.mean(x, over, keepdims=True), jnp.var(x, over, keepdims=True)


BINDINGS: Bindings = Norms(jnp, _moments, lambda x, y: x * jax.lax.rsqrt(y)).routes()
