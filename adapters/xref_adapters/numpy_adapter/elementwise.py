"""NumPy's routes for elementwise operators."""

from typing import Any

import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.attributes import number
from xref_adapters.common.elementwise import numpy_like, polar, truncate_divide
from xref_adapters.numpy_adapter.casting import like
from xref_adapters.numpy_adapter.scipy_special import scipy_route


def _population_count(x: Any) -> Any:
    # Of a signed integer, its own function counts the bits of the magnitude.
    return np.bitwise_count(x.astype(f"u{x.itemsize}") if x.dtype.kind == "i" else x)


def _complex(real: Any, imag: Any) -> Any:
    shape = np.broadcast_shapes(real.shape, imag.shape)
    joined = np.empty(shape, np.result_type(real, imag, np.complex64))
    joined.real, joined.imag = real, imag
    return joined


BINDINGS: Bindings = {
    **numpy_like(np),
    "truncate_divide": truncate_divide(np),
    "pow_scalar": lambda x, *, exponent: like(x, x ** number(x, exponent)),
    "rsqrt": composite(lambda x: 1 / np.sqrt(x)),
    "exp10": [scipy_route("exp10"), composite(lambda x: like(x, np.power(10.0, x)))],
    "tanh_backward": composite(lambda grad, x: grad * (1 - np.tanh(x) ** 2), "it has no autodiff"),
    "population_count": _population_count,
    "complex": composite(_complex),
    "polar": polar(np, _complex),
}
