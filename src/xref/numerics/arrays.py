"""Questions about an array that holds machine numbers, MPFR numbers or Python integers alike."""

from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.numerics.rounding import complex_from, to_odd, widest


def each(function: Callable[..., Any], *arrays: Array) -> Array:
    """Applies a scalar function element by element, giving an array of objects."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=object)


def is_complex(array: Array) -> bool:
    if array.dtype != object:
        return array.dtype.kind == "c"
    return any(type(number) in (gmpy2.mpc, complex) for number in array.flat)


def magnitude(array: Array) -> Array:
    return np.asarray(np.abs(array), dtype=object if array.dtype == object else None)


def rounding_size(array: Array, *, is_complex: bool) -> Array:
    """The magnitude that roundoff goes by: beside a NaN or an infinity, the finite part's own."""
    size = magnitude(array)
    if is_complex and not (whole := isfinite(size)).all():
        for part in (real(array), imag(array)):
            size = np.where(~whole & isfinite(part), magnitude(part), size)
    return size


def dot_along(a: Array, b: Array, axis: int = -1) -> Array:
    """The sums of products along an axis, with no array of the products."""
    rows, columns = np.moveaxis(a, axis, -1)[..., None, :], np.moveaxis(b, axis, -1)[..., None]
    sums: Array = (rows @ columns)[..., 0, 0]
    return sums


def isnan(array: Array) -> Array:
    return np.asarray(array != array, dtype=bool)


def isinf(array: Array) -> Array:
    return np.asarray(magnitude(array) == np.inf, dtype=bool)


def isfinite(array: Array) -> Array:
    if array.dtype != object:
        return np.asarray(np.isfinite(array))
    return np.asarray(magnitude(array) < np.inf, dtype=bool)


def signbit(array: Array) -> Array:
    if array.dtype != object:
        return np.asarray(np.signbit(array))
    return each(gmpy2.is_signed, array).astype(bool)


def real(array: Array) -> Array:
    return each(lambda z: z.real, array) if array.dtype == object else np.asarray(array.real)


def imag(array: Array) -> Array:
    return each(lambda z: z.imag, array) if array.dtype == object else np.asarray(array.imag)


def join(real_part: Array, imag_part: Array) -> Array:
    if real_part.dtype == object:
        return each(gmpy2.mpc, real_part, imag_part)
    return complex_from(real_part, imag_part)


def to_mpfr(array: Array) -> Array:
    if dtype_of(array) in dtypes.INTEGERS:
        return each(gmpy2.mpfr, array.astype(object))
    return each(gmpy2.mpc if array.dtype.kind == "c" else gmpy2.mpfr, widest(array))


def to_float64(array: Array, *, is_complex: bool = False, odd: bool = False) -> Array:
    """The nearest float64 values, or with `odd` those that can safely be rounded again."""
    if array.dtype != object:
        return widest(array)
    if is_complex:
        return complex_from(to_float64(real(array), odd=odd), to_float64(imag(array), odd=odd))
    nearest = array.astype(np.float64)
    if not odd:
        return nearest
    return to_odd(nearest, np.asarray(array > nearest), np.asarray(array < nearest))
