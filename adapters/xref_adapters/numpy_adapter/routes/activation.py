import math
from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.activation import SELU_ALPHA, SELU_SCALE, smooth_activations
from xref_adapters.numpy_adapter.casting import floating
from xref_adapters.numpy_adapter.scipy_special import composites, from_scipy, in_own_dtype

_erfc = from_scipy("erfc")


@in_own_dtype
def sigmoid(x: Any) -> Any:
    x = floating(x)
    left = x.real < 0
    decay = np.exp(np.where(left, x, -x))
    return np.where(left, decay, 1) / (1 + decay)


def _softplus(x: Any) -> Any:
    return np.logaddexp(floating(x), 0)


@in_own_dtype
def gelu(x: Any, *, approximate: str) -> Any:
    x = floating(x)
    if approximate == "tanh":
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return 0.5 * x * _erfc(-x / math.sqrt(2))


_SHARED = smooth_activations(np, sigmoid, _softplus, np.expm1)

BINDINGS: Bindings = composites(
    {
        **_SHARED,
        "sigmoid": sigmoid,
        "logsigmoid": lambda x: -_softplus(-floating(x)),
        "gelu": gelu,
        "softsign": lambda x: x / (1 + np.abs(floating(x))),
        "selu": lambda x: _SHARED["elu"](x, alpha=SELU_ALPHA, scale=SELU_SCALE, input_scale=1.0),
    }
)
