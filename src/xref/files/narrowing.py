"""A tensor that was saved in another dtype than its own: a wider one, or as bit patterns."""

from collections.abc import Iterator

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.numerics.rounding import convert, widest

_CHUNK = 1 << 16


def from_bit_patterns(array: Array, dtype: str) -> Array:
    """Integers that stand for floats of 16 or 8 bits, or for bool. Any other array stays itself."""
    wanted = numpy_dtype(dtype)
    if array.dtype.kind not in "iu" or array.itemsize != wanted.itemsize:
        return array
    if dtype == "bool":
        return array.view(wanted) if array.view(np.uint8).max(initial=0) <= 1 else array
    return (
        array.view(wanted) if dtype in dtypes.FLOATS and dtypes.bits_of(dtype) in (8, 16) else array
    )


def narrowed(array: Array, dtype: str, *, rounding: bool = False) -> Array:
    """A wider array in `dtype` if nothing is lost, and floats in any case if `rounding`."""
    wanted = numpy_dtype(dtype)
    is_wider = array.dtype != wanted and array.itemsize >= wanted.itemsize
    if not (is_wider and is_same_sort(array.dtype.name, dtype)):
        return array
    may_lose = rounding and dtype in dtypes.INEXACT
    is_rare = not {array.dtype.name, dtype}.isdisjoint(dtypes.RARE)  # such have few plain casts
    result, start = np.empty(array.size, wanted), 0
    for (chunk,) in in_chunks(array):
        with np.errstate(all="ignore"):  # a plain cast is faster, and exact where nothing is lost
            part = convert(chunk, dtype) if may_lose or is_rare else chunk.astype(wanted)
        if not (may_lose or np.array_equal(widest(part), widest(chunk), equal_nan=True)):
            return array
        result[start : start + part.size] = part
        start += part.size
    return result.reshape(array.shape)


def is_same_sort(one: str, other: str) -> bool:
    """Whether both dtypes are floats, both are complex, or both are integers or bool."""
    sorts = (dtypes.FLOATS, dtypes.COMPLEX, dtypes.INTEGERS + dtypes.BOOL)
    return any(one in sort and other in sort for sort in sorts)


def in_chunks(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """The same flat piece of each array, piece after piece, so that no whole copy is made."""
    flat = [array.reshape(-1) if array.flags.c_contiguous else array.flat for array in arrays]
    for start in range(0, arrays[0].size, _CHUNK):
        yield tuple(each[start : start + _CHUNK] for each in flat)
