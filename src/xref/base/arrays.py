"""NumPy's arrays, and their dtypes by name."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# The dtypes that NumPy lacks, and the unsigned integers that hold their bits.
BIT_PATTERNS = {"bfloat16": "uint16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}


def dtype_of(array: Array) -> str:
    """NumPy works `dtype.name` out anew on every use, at the cost of a small operator."""
    return _name_of(array.dtype)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name in BIT_PATTERNS:
        import ml_dtypes  # slow to import, and a worker may do without it

        name = getattr(ml_dtypes, name)
    return np.dtype(name)


def is_plain(array: Array) -> bool:
    """Whether the array is laid out in row-major order, with no negative stride even unused."""
    return array.flags.c_contiguous and all(stride >= 0 for stride in array.strides)
