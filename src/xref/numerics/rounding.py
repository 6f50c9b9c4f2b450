"""Conversion between dtypes with a single rounding, and the spacing of floating-point numbers."""

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of, numpy_dtype
from xref.base.dtypes import Rounding

_FEW = 256
_WIDEST = (np.dtype("float64"), np.dtype("complex128"))


def widest(array: Array) -> Array:
    """The array in float64 or complex128."""
    if array.dtype in _WIDEST:
        return array
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return array.astype(_WIDEST[array.dtype.kind == "c"])


def complex_from(real: Array, imag: Array) -> Array:
    """Joins two parts without arithmetic, which would turn an infinite part into NaN."""
    joined = np.empty(np.broadcast_shapes(np.shape(real), np.shape(imag)), np.complex128)
    joined.real, joined.imag = real, imag
    return joined


def ulp(values: Array, dtype: str) -> Array:
    """The gap between neighbouring `dtype` numbers at each of these float64 or float32 values."""
    form = dtypes.format_of(dtype)
    is_single = values.dtype == np.float32 and form.bits < 32 and form.min_exponent >= -126
    held, bits, exponent = ("f4", "i4", 0xFF << 23) if is_single else ("f8", "i8", 0x7FF << 52)
    least = form.smallest_subnormal if form.tapers_at else form.smallest_normal
    ends = np.array([least, form.largest], held).view(bits) & exponent
    sizes = np.abs(values) if values.dtype.kind == "c" else values
    binade = np.asarray(np.asarray(sizes, held).view(bits) & exponent)
    np.minimum(np.maximum(binade, ends[0], out=binade), ends[1], out=binade)
    gap = binade.view(held) * 2.0 ** (1 - form.precision)
    for start in form.tapers_at:
        is_past = (binade.view(held) >= 2.0**start) | (binade.view(held) <= 2.0**-start)
        gap = np.where(is_past, 2 * gap, gap)
    return np.asarray(gap)


def whole(values: Array, rounding: Rounding) -> Array:
    """Rounds floats to whole numbers."""
    if rounding is Rounding.NEAREST_EVEN:
        return np.asarray(np.rint(values))
    inner = np.trunc(values)
    if rounding is Rounding.TOWARD_ZERO:
        return np.asarray(inner)
    with np.errstate(invalid="ignore"):
        rest = np.abs(values - inner)
    goes_on = rest >= 0.5 if rounding is Rounding.NEAREST_AWAY else rest > 0
    return np.where(goes_on, inner + np.sign(values), inner)


def rounded(values: Array, dtype: str, rounding: Rounding | None = None) -> Array:
    """Rounds float64 values to `dtype`, by default as it does itself, and keeps them in float64.

    So that the results stay ordered, overflow gives an infinity unless the format saturates, and
    a number that is not positive stays as it is in a format that has only positive ones.
    """
    if values.dtype.kind == "c":
        return complex_from(*(rounded(x, dtype, rounding) for x in (values.real, values.imag)))
    form = dtypes.format_of(dtype)
    rounding = rounding or form.rounding
    if form.bits == 64:
        return values
    with np.errstate(all="ignore"):
        if rounding is Rounding.NEAREST_EVEN:
            if form.bits == 32:  # one hardware instruction
                return values.astype(np.float32).astype(np.float64)
            if dtype == "bfloat16" and values.size > _FEW:
                return _to_bfloat16(values).astype(np.float64)
        step = ulp(values, dtype)
        nearest = whole(values / step, rounding) * step
        if not form.has_zero:
            nearest = np.where(values > 0, np.maximum(nearest, form.smallest_subnormal), values)
        elif not form.has_negative_zero:
            nearest = nearest + 0.0
        if form.saturates:
            return np.asarray(np.clip(nearest, form.lowest, form.largest))
        return np.where(np.abs(nearest) > form.largest, nearest * np.inf, nearest)


def without_a_value(values: Array, dtype: str) -> tuple[Array | bool, Array | bool]:
    """Where a floating dtype has no number for float64 values: those for which any result will do,
    and those for which it has NaN, though some conversions saturate instead."""
    form = dtypes.format_of(dtype)
    if form.saturates:
        return np.asarray(np.isnan(values)), False
    if form.has_infinity:
        return False, False
    return False, np.asarray((values > form.largest) | (values < form.lowest))


def _to_bfloat16(values: Array) -> Array:
    """By way of float32, where a number that lands on a tie steps back to the side it came from."""
    single = values.astype(np.float32, order="C")
    bits = single.reshape(-1).view(np.uint32)
    ties = np.flatnonzero(bits.astype(np.uint16) == 0x8000)
    beyond = np.sign(np.abs(values.flat[ties]) - np.abs(single.flat[ties]))
    bits[ties] += np.nan_to_num(beyond).astype(np.int32).view(np.uint32)
    return single.astype(numpy_dtype("bfloat16"))


def to_odd(nearest: Array, above: Array, below: Array) -> Array:
    """Turns nearest float64 roundings into round-to-odd ones, which survive a second rounding.

    `above` and `below` say where the true value lies in relation to `nearest`.
    """
    nearest = np.asarray(nearest)
    even = (nearest.view(np.int64) & 1 == 0) & np.isfinite(nearest)
    toward = np.where(above, np.inf, -np.inf)
    return np.where(even & (above | below), np.nextafter(nearest, toward), nearest)


def convert(array: Array, dtype: str, rounding: Rounding | None = None) -> Array:
    """Converts with at most one rounding. Integers wrap, and floats truncate to integers."""
    source = dtype_of(array)
    if source == dtype:
        return array
    if dtype == "bool":
        return np.asarray((widest(array) if source in dtypes.INEXACT else array) != 0)
    if source in dtypes.COMPLEX and dtype not in dtypes.COMPLEX:
        array = array.real
    with np.errstate(all="ignore"):
        if dtype in dtypes.INTEGERS:
            if source == "object":
                array = np.asarray(array % 2**64, dtype=object).astype(np.uint64)
            array = widest(array) if source in dtypes.INEXACT else array
            if min(dtypes.bits_of(name) for name in (dtype, dtype_of(array))) < 8:
                array = array.astype(np.int64)  # ml_dtypes has few casts of its integers
            return array.astype(numpy_dtype(dtype))
        wide = widest(array)
        if source in ("int64", "uint64") and dtypes.real_part(dtype) != "float64":
            wide = _integers_to_odd(array, wide)
        if dtype == "bfloat16" and wide.size > _FEW and not rounding:
            return _to_bfloat16(wide)
        if rounding or dtype not in ("float32", "float16"):  # to which NumPy rounds once
            wide = rounded(wide, dtype, rounding)
        return np.asarray(wide).astype(numpy_dtype(dtype))


def _integers_to_odd(integers: Array, nearest: Array) -> Array:
    low = integers & 0x7FF
    # Both terms are exact in float64: the first has at most 53 significant bits.
    left_over = ((integers - low).astype(np.float64) - nearest) + low
    return to_odd(nearest, left_over > 0, left_over < 0)


def flush_subnormals(array: Array) -> Array:
    """The array with subnormal numbers turned into zeros of their sign; itself if it has none."""
    dtype = dtype_of(array)
    if dtype not in dtypes.INEXACT or not dtypes.format_of(dtype).can_flush:
        return array
    if dtype in dtypes.COMPLEX:
        real, imag = array.real, array.imag
        parts = flush_subnormals(real), flush_subnormals(imag)
        unchanged = parts[0] is real and parts[1] is imag
        return array if unchanged else complex_from(*parts).astype(array.dtype)
    with np.errstate(invalid="ignore"):
        tiny = (np.abs(array) < array.dtype.type(dtypes.format_of(dtype).smallest_normal)) & (
            array != 0
        )
        return np.where(tiny, array * array.dtype.type(0), array) if tiny.any() else array


def host_flushes_subnormals() -> bool:
    return bool((np.array([2.0**-1022]) / 4 * 4)[0] == 0)
