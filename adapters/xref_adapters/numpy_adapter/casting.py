from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from xref.adapter import need


def _package_of(name: str) -> Any:
    if hasattr(np, name):
        return np
    is_ascends = name in ("hifloat8", "float4_e1m2")
    need(not is_ascends or find_spec("en_dtypes"))
    return import_module("en_dtypes" if is_ascends else "ml_dtypes")


def dtype_named(name: str) -> Any:
    return getattr(_package_of(name), name)


def astype(x: Any, name: str) -> Any:
    return x.astype(dtype_named(name))


def limits_of(name: str) -> Any:
    return getattr(_package_of(name), "iinfo" if "int" in name else "finfo")(dtype_named(name))


def like(x: Any, result: Any) -> Any:
    """The result in x's floating dtype, which a Python constant or SciPy may have widened."""
    return result if x.dtype.kind in "biu" else result.astype(x.dtype)


def floating(x: Any) -> Any:
    """Negating or squaring an integer would wrap."""
    return x.astype(np.float64) if x.dtype.kind in "biu" else x
