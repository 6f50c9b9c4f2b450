from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite, need


def _top_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    need(largest)
    return [jnp.moveaxis(part, -1, axis) for part in jax.lax.top_k(jnp.moveaxis(x, axis, -1), k)]


def _smallest_k(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    indices = jax.lax.slice_in_dim(jnp.argsort(x, axis, descending=largest), 0, k, axis=axis)
    return jnp.take_along_axis(x, indices, axis), indices


BINDINGS: Bindings = {
    "topk": [_top_k, composite(_smallest_k, "it has no function for the smallest")],
}
