from typing import Any

import jax.numpy as jnp

from xref.adapter import Bindings, need
from xref_adapters.common.comparison import bounds, heaviside, masked_fill
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import is_whole


def _heaviside(x: Any, values: Any) -> Any:
    need(not is_whole(x))
    return jnp.heaviside(x, values)


BINDINGS: Bindings = {
    **own(jnp, "equal not_equal less less_equal greater greater_equal isclose"),
    **own(jnp, "maximum minimum fmax fmin where"),
    "clip": lambda x, lower, upper, **numbers: jnp.clip(
        x, *bounds(jnp, x, lower, upper, **numbers)
    ),
    "masked_fill": masked_fill(jnp),
    "heaviside": [_heaviside, heaviside(jnp)],
}
