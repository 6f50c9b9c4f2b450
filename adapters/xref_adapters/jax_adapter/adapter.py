"""JAX in a worker, eagerly, on the CPU and with 64-bit types on."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xref.adapter import Adapter, Compute, collect_bindings, usable_cpus

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

_CALLS_BETWEEN_CLEARINGS = 1000
_calls = count(1)


def _bound_memory() -> None:
    """JAX keeps about 2 MB for every shape and dtype that it has compiled for."""
    if next(_calls) % _CALLS_BETWEEN_CLEARINGS == 0:
        jax.clear_caches()


def _pull_back(function: Compute, tensors: Sequence[Any], upstream: Any) -> Sequence[Any]:
    # JAX's complex gradients are the conjugates of PyTorch's and TensorFlow's.
    def conjugate(tensor: Any) -> Any:
        return jnp.conj(tensor) if jnp.iscomplexobj(tensor) else tensor

    return list(map(conjugate, jax.vjp(function, *tensors)[1](conjugate(upstream))))


adapter = Adapter(
    version=jax.__version__,
    bindings=collect_bindings(f"{__package__}.routes"),
    to_tensor=jnp.asarray,
    to_array=np.asarray,
    pull_back=_pull_back,
    settings=lambda: {"threads": usable_cpus(), "x64": jax.config.jax_enable_x64},
    before_call=_bound_memory,
    script_setup='import jax\n\njax.config.update("jax_enable_x64", True)',
)
