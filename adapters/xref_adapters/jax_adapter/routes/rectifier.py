import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite
from xref_adapters.common.activation import only_with
from xref_adapters.common.rectifier import rectifiers

_SHARED = {name: composite(compute) for name, compute in rectifiers(jnp).items()}

BINDINGS: Bindings = {
    **_SHARED,
    "relu": jax.nn.relu,
    "relu6": jax.nn.relu6,
    "hardtanh": [only_with(jax.nn.hard_tanh, min_val=-1, max_val=1), _SHARED["hardtanh"]],
    "leaky_relu": jax.nn.leaky_relu,
    "hardsigmoid": [only_with(jax.nn.hard_sigmoid, alpha=1 / 6, beta=0.5), _SHARED["hardsigmoid"]],
    "hardswish": jax.nn.hard_swish,
}
