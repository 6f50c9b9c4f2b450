"""Which answers are the same, bit for bit."""

import hashlib
from collections.abc import Container, Sequence

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of

_CHUNK = 1 << 16


def fingerprint_of(outputs: Sequence[Array], indices: Container[int] = ()) -> str:
    """A NaN's payload does not count, nor the width of the outputs numbered in `indices`."""
    digest = hashlib.sha256()
    for number, output in enumerate(outputs):
        is_index = number in indices and output.dtype.kind in "iu"
        array = output.astype(np.int64) if is_index else output
        dtype = dtype_of(array)
        digest.update(f"{dtype}{array.shape}".encode())
        flat = np.ascontiguousarray(array).reshape(-1)
        flat = flat.view(flat.real.dtype) if flat.dtype.kind == "c" else flat
        for start in range(0, flat.size, _CHUNK):
            chunk = flat[start : start + _CHUNK]
            if dtype in dtypes.INEXACT and np.count_nonzero(nans := _nans(chunk)):
                chunk = chunk.copy()
                chunk[nans] = np.nan
            digest.update(chunk.tobytes())
    return digest.hexdigest()


def _nans(array: Array) -> Array:
    if array.dtype.kind == "f" and array.itemsize > 1:
        return np.asarray(np.isnan(array))
    with np.errstate(invalid="ignore"):  # ml_dtypes warns of a signalling NaN
        return np.asarray(np.isnan(array))
