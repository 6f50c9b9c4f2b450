from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, Route, composite, need
from xref_adapters.common.segments import routes
from xref_adapters.jax_adapter.assignment import reduce_rows
from xref_adapters.jax_adapter.guards import reading_values


def _unsorted(name: str, x: Any, ids: Any, **options: Any) -> Any:
    need(x.shape[: ids.ndim] == ids.shape)
    rows = x.reshape(ids.size, *x.shape[ids.ndim :])  # it takes only a vector of ids
    return getattr(jax.ops, name)(rows, ids.ravel(), **options)


def _sorted(name: str, x: Any, ids: Any) -> Any:
    need(ids.ndim == 1 and ids.size)  # it counts the segments from the largest id
    return _unsorted(name, x, ids, indices_are_sorted=True)


def _routes(name: str, composed: Any) -> Route | list[Any]:
    own = name.removeprefix("unsorted_")
    if not hasattr(jax.ops, own):
        return composite(composed)
    native = partial(_sorted if own == name else _unsorted, own)
    return [native, composite(composed, "its own function treats empty segments differently")]


BINDINGS: Bindings = reading_values(
    {name: _routes(name, route) for name, route in routes(jnp, reduce_rows).items()}
)
