from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, need
from xref_adapters.common.division import truncate_divide
from xref_adapters.common.naming import own


def _integer_quotient(x: Any, y: Any) -> Any:
    need(jnp.issubdtype(x.dtype, jnp.integer) and x.dtype == y.dtype)
    return jax.lax.div(*jnp.broadcast_arrays(x, y))


BINDINGS: Bindings = {
    **own(jnp, "floor_divide remainder fmod gcd lcm"),
    "truncate_divide": [_integer_quotient, truncate_divide(jnp)],
}
