"""NumPy's routes for casts and quantization."""

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.quant import Quantizer
from xref_adapters.numpy_adapter.casting import dtype_named

BINDINGS: Bindings = {
    "cast": lambda x, *, dtype: x.astype(dtype_named(dtype)),
    **Quantizer(np, np.asarray).routes(),
}
