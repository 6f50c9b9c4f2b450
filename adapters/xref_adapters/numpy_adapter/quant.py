"""NumPy's routes for casts and quantization."""

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.conversion import clamped_cast, plain_cast
from xref_adapters.common.quant import Quantizer
from xref_adapters.numpy_adapter.casting import astype, limits_of

BINDINGS: Bindings = {
    "cast": [plain_cast(astype, overflows=True), clamped_cast(astype, np.clip, limits_of)],
    **Quantizer(np, lambda x, name: astype(np.asarray(x), name), limits_of, np.max).routes(),
}
