"""Changing some elements of a copy of an array."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from xref_adapters.common.indexing import reduce_at
from xref_adapters.common.segments import by_scatter


def update(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
    return getattr(x.at[tuple(coordinates)], how)(values)


def constant(values: Any, dtype: Any) -> Any:
    return jnp.asarray(np.asarray(values).astype(dtype))


reduce_rows = by_scatter(constant, partial(reduce_at, jnp, update))
