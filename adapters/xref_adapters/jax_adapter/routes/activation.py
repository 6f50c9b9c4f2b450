from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, composite
from xref_adapters.common.activation import only_with, smooth_activations

_SHARED = smooth_activations(jnp, jax.nn.sigmoid, jax.nn.softplus, jnp.expm1)


def gelu(x: Any, *, approximate: str) -> Any:
    return jax.nn.gelu(x, approximate == "tanh")


BINDINGS: Bindings = {
    "sigmoid": jax.nn.sigmoid,
    "softplus": [
        only_with(jax.nn.softplus, beta=1, threshold=20),
        composite(_SHARED["softplus"], "its softplus has no attributes"),
    ],
    "logsigmoid": jax.nn.log_sigmoid,
    "silu": [only_with(jax.nn.silu, beta=1), composite(_SHARED["silu"], "its silu has no beta")],
    "quick_gelu": composite(_SHARED["quick_gelu"]),
    "gelu": gelu,
    "mish": jax.nn.mish,
    "softsign": jax.nn.soft_sign,
    "tanhshrink": composite(_SHARED["tanhshrink"]),
    "elu": [
        only_with(jax.nn.elu, scale=1, input_scale=1),
        composite(_SHARED["elu"], "its elu has no scales"),
    ],
    "celu": jax.nn.celu,
    "selu": jax.nn.selu,
}
