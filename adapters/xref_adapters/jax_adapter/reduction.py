"""JAX's routes for reductions, scans, sorts and searches."""

from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite, need
from xref_adapters.common.reduction import from_argsort, numpy_like, running_extreme, running_total
from xref_adapters.jax_adapter.guards import reading_values


def _running_max(x: Any) -> Any:
    return jax.lax.cummax(x, x.ndim - 1)


def _top_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(largest)
    return [jnp.moveaxis(part, -1, axis) for part in jax.lax.top_k(jnp.moveaxis(x, axis, -1), k)]


def _smallest_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(k >= 0)  # a slice would count it from the end
    need(x.ndim)
    indices = jax.lax.slice_in_dim(jnp.argsort(x, axis, descending=largest), 0, k, axis=axis)
    return jnp.take_along_axis(x, indices, axis), indices


BINDINGS: Bindings = {
    **reading_values(numpy_like(jnp, jnp.dtype), "histc", "unique_consecutive"),
    "cumulative_sum": running_total(jnp, jnp.cumulative_sum, jnp.dtype),
    "cumulative_prod": running_total(jnp, jnp.cumulative_prod, jnp.dtype),
    "cummax": running_extreme(jnp, _running_max, _running_max),
    "cummin": running_extreme(jnp, lambda x: jax.lax.cummin(x, x.ndim - 1), _running_max),
    **from_argsort(jnp, jnp.argsort),
    "sort": jnp.sort,
    "argsort": jnp.argsort,
    "topk": [_top_k, composite(_smallest_k, "it has no function for the smallest")],
}
