from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite, need
from xref_adapters.common.sorting import compositions


def _top_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(largest)
    return [jnp.moveaxis(part, -1, axis) for part in jax.lax.top_k(jnp.moveaxis(x, axis, -1), k)]


def _smallest_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(k >= 0)  # a slice would count it from the end
    need(x.ndim)
    indices = jax.lax.slice_in_dim(jnp.argsort(x, axis, descending=largest), 0, k, axis=axis)
    return jnp.take_along_axis(x, indices, axis), indices


BINDINGS: Bindings = {
    **compositions(jnp, jnp.argsort),
    "sort": jnp.sort,
    "argsort": jnp.argsort,
    "topk": [_top_k, composite(_smallest_k, "it has no function for the smallest")],
}
