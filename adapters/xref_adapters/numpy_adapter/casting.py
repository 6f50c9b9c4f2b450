from importlib import import_module
from typing import Any

import numpy as np


def dtype_named(name: str) -> Any:
    return getattr(np if hasattr(np, name) else import_module("ml_dtypes"), name)


def like(x: Any, result: Any) -> Any:
    """The result in x's floating dtype, which a Python constant or SciPy may have widened."""
    return result if x.dtype.kind in "biu" else result.astype(x.dtype)


def floating(x: Any) -> Any:
    """Negating or squaring an integer would wrap."""
    return x.astype(np.float64) if x.dtype.kind in "biu" else x
