"""Codes of fewer than 8 bits in a file's bytes: one to a byte, or 4-bit ones in pairs."""

import math

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype, unpacked
from xref.errors import XrefError
from xref.records.nibbles import Nibbles


def can_pack(array: Array) -> bool:
    """Whether it has 4-bit items, and no byte would hold the ends of two rows."""
    has_pairs = array.ndim > 0 and array.shape[-1] % 2 == 0
    return has_pairs and dtypes.bits_of(array.dtype.name) == 4


def from_codes(stored: Array, shape: tuple[int, ...], dtype: str, nibbles: Nibbles | None) -> Array:
    """Bytes or integers as the tensor that they are the codes of. Any other array stays itself."""
    bits, count = dtypes.bits_of(dtype), math.prod(shape)
    is_raw = stored.dtype.name.startswith("void")
    if bits >= 8 or not (is_raw or stored.dtype.kind in "iu"):
        return stored
    if stored.size == count:
        is_values = dtype in dtypes.INTEGERS and stored.dtype.name == "int8"
        return stored if is_values or stored.itemsize > 1 else _one_to_a_byte(stored, dtype)
    if bits != 4 or abs(2 * stored.nbytes - count) > 1:
        return stored
    if count % 2:
        raise XrefError(
            f"{dtype}{list(shape)} has an odd count of values, {count}, which cannot be packed "
            "two to a byte; store one in each byte"
        )
    if stored.ndim > 1 and stored.shape[:-1] != shape[:-1]:
        raise XrefError(
            f"holds {stored.dtype}{list(stored.shape)}, which is not {dtype}{list(shape)} "
            "packed along its last axis"
        )
    octets = np.ascontiguousarray(stored).reshape(-1)
    return unpacked(octets, dtype, high_first=nibbles is Nibbles.HIGH_FIRST).reshape(shape)


def _one_to_a_byte(stored: Array, dtype: str) -> Array:
    octets, end = stored.view(np.uint8), 1 << dtypes.bits_of(dtype)
    is_sign_extended = dtype in dtypes.SIGNED and (octets >= 256 - end // 2)
    if ((octets >= end) & np.logical_not(is_sign_extended)).any():
        raise XrefError(
            f"has a byte for each element, but not every byte is one {dtype} code; "
            "if they are packed, the shape is wrong"
        )
    return np.asarray(octets & (end - 1)).view(numpy_dtype(dtype))
