"""JAX's routes for gathers, scatters and segment reductions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xref.adapter import Bindings, Route, composite, need
from xref_adapters.common import indexing as shared
from xref_adapters.jax_adapter.guards import reading_values


def _update(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
    return getattr(x.at[tuple(coordinates)], how)(values)


def constant(values: Any, dtype: Any) -> Any:
    return jnp.asarray(np.asarray(values).astype(dtype))


def _unsorted_segments(name: str, x: Any, ids: Any, **options: Any) -> Any:
    need(x.shape[: ids.ndim] == ids.shape)
    rows = x.reshape(ids.size, *x.shape[ids.ndim :])  # it takes only a vector of ids
    return getattr(jax.ops, name)(rows, ids.ravel(), **options)


def _sorted_segments(name: str, x: Any, ids: Any) -> Any:
    need(ids.ndim == 1 and ids.size)  # it counts the segments from the largest id
    return _unsorted_segments(name, x, ids, indices_are_sorted=True)


def _segment_routes(name: str, composed: Any) -> Route | list[Any]:
    own = name.removeprefix("unsorted_")
    if not hasattr(jax.ops, own):
        return composite(composed)
    native = partial(_sorted_segments if own == name else _unsorted_segments, own)
    return [native, composite(composed, "its own function treats empty segments differently")]


reduce_rows = shared.by_scatter(constant, partial(shared.reduce_at, jnp, _update))
_SEGMENTS = shared.segment_reductions(reduce_rows, jnp.iinfo, jnp.finfo)


BINDINGS: Bindings = {
    **shared.gathers(jnp),
    **reading_values(shared.scatters_along_axes(jnp, _update, constant), "masked_scatter"),
    **shared.scatters_to_points(jnp, _update),
    **reading_values({name: _segment_routes(name, route) for name, route in _SEGMENTS.items()}),
}
