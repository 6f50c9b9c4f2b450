"""Numbers as case files and JSON spell them."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.errors import XrefError
from xref.numerics.rounding import convert, ulp, widest

Scalar: TypeAlias = bool | int | float | complex


def parse_scalar(written: object) -> Scalar:
    if isinstance(written, np.generic):
        written = written.item()
    if isinstance(written, int) and written.bit_length() > 1024:
        raise XrefError(f"a value of {written.bit_length()} bits does not fit any dtype")
    if isinstance(written, bool | int | float | complex):
        return written
    if isinstance(written, str):
        text = unicodedata.normalize("NFKC", written).strip().lower().replace("\u2212", "-")
        if text in ("true", "false"):
            return text == "true"
        if text == "-0":
            return -0.0
        for parse in (int, float, complex):
            try:
                number: Scalar = parse(text)
            except ValueError:
                continue
            parts = () if parse is int else (number.real, number.imag)
            if sum(map(math.isinf, parts)) > text.count("inf"):
                raise XrefError(f"the value {written:.40} does not fit any dtype")
            return number
    raise XrefError(f"{written!r:.60} is not a number")


def spell(value: Any) -> Any:
    """A value, or a nesting of them, in a form that strict JSON holds without loss."""
    if isinstance(value, dict):
        return {key: spell(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [spell(item) for item in value]
    if isinstance(value, complex):
        negative = math.copysign(1, value.imag) < 0 and not math.isnan(value.imag)
        return f"{value.real!r}{'-' if negative else '+'}{abs(value.imag)!r}j"
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    return value


def scalars_of(array: Array) -> list[Scalar]:
    wide = widest(array) if array.dtype.name in dtypes.INEXACT else array
    return list(wide.ravel().tolist())


def array_of(values: Sequence[Scalar], dtype: str) -> Array:
    """The values in `dtype`. Floats are rounded; one that does not fit at all is an error."""
    if dtype not in dtypes.COMPLEX:
        for value in values:
            if isinstance(value, complex):
                raise XrefError(f"the complex value {spell(value)} does not fit {dtype}")
    if dtype not in dtypes.INEXACT:
        low, high = dtypes.integer_range(dtype)
        for value in values:
            if not (low <= value.real <= high and value == int(value.real)):
                raise XrefError(f"the value {value} does not fit {dtype}")
        return np.array([int(value.real) for value in values], numpy_dtype(dtype))
    try:
        wide = np.array(values, np.complex128 if dtype in dtypes.COMPLEX else np.float64)
    except OverflowError:
        raise XrefError(f"the value {max(values, key=abs)} does not fit {dtype}") from None
    array = convert(wide, dtype)
    stored = widest(array)
    lost = (np.isfinite(wide) & ~np.isfinite(stored)) | (~np.isnan(wide) & np.isnan(stored))
    if (form := dtypes.format_of(dtype)).saturates:
        lost |= ~(np.abs(wide) < form.largest + ulp(wide, dtype) / 2)
    if lost.any():
        raise XrefError(f"the value {spell(values[int(lost.argmax())])} does not fit {dtype}")
    return array
