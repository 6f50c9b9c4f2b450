from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite, need
from xref_adapters.common.embedding import class_count, one_hot, reductions
from xref_adapters.jax_adapter.assignment import constant, reduce_rows
from xref_adapters.jax_adapter.guards import reading_values


def _one_hot(
    indices: Any, *, num_classes: int, on_value: float, off_value: float, **rest: Any
) -> Any:
    need((on_value, off_value) == (1, 0))
    return jax.nn.one_hot(indices, class_count(indices, num_classes), **rest)


BINDINGS: Bindings = reading_values(
    {
        **{name: composite(route) for name, route in reductions(jnp, reduce_rows).items()},
        "embedding": lambda weight, indices: jnp.take(weight, indices, 0),
        "one_hot": [
            _one_hot,
            composite(partial(one_hot, jnp, constant), "its one_hot has only ones and zeros"),
        ],
    }
)
