import math
from typing import Any

import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.numpy_adapter.casting import like
from xref_adapters.numpy_adapter.scipy_special import from_scipy

_erf = from_scipy("erf")


def _gelu(x: Any, *, approximate: str) -> Any:
    if approximate == "tanh":
        result = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    else:
        result = 0.5 * x * (1 + _erf(x / math.sqrt(2)))
    return like(x, result)


BINDINGS: Bindings = {
    "gelu": composite(_gelu),
}
