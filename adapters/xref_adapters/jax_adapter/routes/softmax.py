from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.reduction import along_axes
from xref_adapters.common.softmax import hardmax, in_any_direction


def _softmin(x: Any, *, axis: int) -> Any:
    need(jnp.issubdtype(x.dtype, jnp.floating))  # negating an integer may wrap
    need(x.ndim)
    return jax.nn.softmax(-x, axis)


def _cumlogsumexp(x: Any, *, axis: int, reverse: bool) -> Any:
    return jax.lax.cumlogsumexp(x, axis + x.ndim if axis < 0 else axis, reverse)


BINDINGS: Bindings = {
    "softmax": jax.nn.softmax,
    "softmin": composite(_softmin),
    "log_softmax": jax.nn.log_softmax,
    "hardmax": composite(hardmax(jnp)),
    "logsumexp": along_axes(jax.nn.logsumexp),
    "logcumsumexp": [
        only_with(_cumlogsumexp, exclusive=False),
        composite(in_any_direction(jnp, jax.lax.cumlogsumexp), "its own is never exclusive"),
    ],
}
