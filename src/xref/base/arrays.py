"""NumPy's arrays, and their dtypes by name."""

from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from xref.base import dtypes
from xref.errors import XrefError

Array: TypeAlias = NDArray[Any]
FLOAT4_PAIRS = "float4_e2m1fn_x2"
# The dtypes that NumPy lacks, and the unsigned integers that hold their bits.
BIT_PATTERNS = {name: dtypes.storage_of(name).unsigned for name in dtypes.NOT_IN_NUMPY}


def dtype_of(array: Array) -> str:
    """NumPy works `dtype.name` out anew on every use, at the cost of a small operator."""
    return _name_of(array.dtype)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return str(dtype.name)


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


def under_own_name(array: Array) -> Array:
    """en_dtypes has some of ml_dtypes' formats again, under other names."""
    own = dtypes.CANN_NAMES.get(dtype_of(array))
    return array.view(numpy_dtype(own)) if own else array


def packed(array: Array, *, high_first: bool = False) -> Array:
    """The bytes of 4-bit items, two to a byte, by default with the first in the low nibble."""
    codes = np.ascontiguousarray(array).reshape(-1).view(np.uint8) & 0xF
    octets = codes[::2].copy()
    octets[: codes.size // 2] |= codes[1::2] << 4
    return np.asarray(octets << 4 | octets >> 4 if high_first else octets)


def unpacked(octets: Array, dtype: str, *, high_first: bool = False) -> Array:
    """The 4-bit items of these bytes, along a last axis that is twice as long."""
    octets = np.atleast_1d(octets).view(np.uint8)
    low, high = octets & 0xF, octets >> 4
    pairs = np.stack([high, low] if high_first else [low, high], axis=-1)
    return pairs.reshape(*octets.shape[:-1], 2 * octets.shape[-1]).view(numpy_dtype(dtype))


def from_float4_pairs(octets: Array) -> Array:
    """The values of PyTorch's float4_e2m1fn_x2. Their pairs lie along the axis whose bytes are
    neighbours, which after a transposition is not the last."""
    axes = [n for n, step in enumerate(octets.strides) if step == 1 and octets.shape[n] > 1]
    if not axes or octets.strides[-1] == 1:
        return unpacked(octets, "float4_e2m1fn")
    return np.moveaxis(unpacked(np.moveaxis(octets, axes[-1], -1), "float4_e2m1fn"), -1, axes[-1])


def is_plain(array: Array) -> bool:
    """Whether the array is laid out in row-major order, with no negative stride even unused."""
    return array.flags.c_contiguous and all(stride >= 0 for stride in array.strides)
