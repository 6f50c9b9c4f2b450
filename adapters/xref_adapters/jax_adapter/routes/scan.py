from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.scan import differences, running_extreme, running_total


def _running_max(x: Any) -> Any:
    return jax.lax.cummax(x, x.ndim - 1)


BINDINGS: Bindings = {
    "cumulative_sum": running_total(jnp, jnp.cumulative_sum, jnp.dtype),
    "cumulative_prod": running_total(jnp, jnp.cumulative_prod, jnp.dtype),
    "cummax": running_extreme(jnp, _running_max, _running_max),
    "cummin": running_extreme(jnp, lambda x: jax.lax.cummin(x, x.ndim - 1), _running_max),
    "diff": differences(jnp.diff),
}
