from typing import Any

import numpy as np

from xref_adapters.common.affine import compositions


def matmul_in_dtype(x: Any, y: Any) -> Any:
    """np.matmul, which answers in float32 for the dtypes of ml_dtypes, cast back."""
    return np.matmul(x, y).astype(np.result_type(x, y))


BINDINGS = compositions(np, matmul_in_dtype)
