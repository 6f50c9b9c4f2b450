"""NumPy's arrays, and their dtypes by name."""

from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from xref.base import dtypes
from xref.errors import XrefError

Array: TypeAlias = NDArray[Any]
# The dtypes that NumPy lacks, and the unsigned integers that hold their bits.
BIT_PATTERNS = {name: dtypes.storage_of(name).unsigned for name in dtypes.NOT_IN_NUMPY}


def dtype_of(array: Array) -> str:
    """NumPy works `dtype.name` out anew on every use, at the cost of a small operator."""
    return _name_of(array.dtype)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name not in BIT_PATTERNS:
        return np.dtype(name)
    package = dtypes.storage_of(name).package
    try:  # only now, as it is slow to import, and a worker may do without it
        scalar: type[np.generic] = getattr(import_module(package), name)
    except (ImportError, AttributeError):
        requirement = package.replace("_", "-")
        raise XrefError(f"{name} needs {package}: pip install --upgrade {requirement}") from None
    return np.dtype(scalar)


def packed(array: Array) -> Array:
    """The bytes of 4-bit items, two to a byte with the first in the low nibble."""
    codes = np.ascontiguousarray(array).reshape(-1).view(np.uint8) & 0xF
    octets = codes[::2].copy()
    octets[: codes.size // 2] |= codes[1::2] << 4
    return octets


def unpacked(octets: Array, dtype: str, *, high_first: bool = False) -> Array:
    """The 4-bit items of these bytes, along a last axis that is twice as long."""
    octets = np.atleast_1d(octets).view(np.uint8)
    low, high = octets & 0xF, octets >> 4
    pairs = np.stack([high, low] if high_first else [low, high], axis=-1)
    return pairs.reshape(*octets.shape[:-1], 2 * octets.shape[-1]).view(numpy_dtype(dtype))


def is_plain(array: Array) -> bool:
    """Whether the array is laid out in row-major order, with no negative stride even unused."""
    return array.flags.c_contiguous and all(stride >= 0 for stride in array.strides)
