from typing import Any

import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.complex_numbers import polar
from xref_adapters.common.naming import own


def _complex(real: Any, imag: Any) -> Any:
    shape = np.broadcast_shapes(real.shape, imag.shape)
    joined = np.empty(shape, np.result_type(real, imag, np.complex64))
    joined.real, joined.imag = real, imag
    return joined


BINDINGS: Bindings = {
    **own(np, "real imag conj angle"),
    "complex": composite(_complex),
    "polar": polar(np, _complex),
}
