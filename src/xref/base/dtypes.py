"""Dtype names, their number formats and their promotion. Imports no array library."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from xref.errors import unknown

BOOL: tuple[str, ...] = ("bool",)
SIGNED: tuple[str, ...] = ("int8", "int16", "int32", "int64")
UNSIGNED: tuple[str, ...] = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOAT8: tuple[str, ...] = ("float8_e4m3fn", "float8_e5m2")
FLOATS: tuple[str, ...] = ("float32", "float64", "float16", "bfloat16", *FLOAT8)
COMPLEX: tuple[str, ...] = ("complex64", "complex128")
INEXACT = FLOATS + COMPLEX
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEX
ALL = NUMBERS + BOOL
ML_DTYPES = ("bfloat16", *FLOAT8)


@dataclass(frozen=True)
class Format:
    """A binary floating-point format."""

    bits: int
    precision: int
    min_exponent: int
    largest: float
    has_infinity: bool = True

    @property
    def roundoff(self) -> float:
        return 2.0**-self.precision

    @property
    def smallest_normal(self) -> float:
        return 2.0**self.min_exponent

    @property
    def smallest_subnormal(self) -> float:
        return 2.0 ** (self.min_exponent - self.precision + 1)


_FORMATS = {
    "float64": Format(64, 53, -1022, (2 - 2.0**-52) * 2.0**1023),
    "float32": Format(32, 24, -126, (2 - 2.0**-23) * 2.0**127),
    "float16": Format(16, 11, -14, 65504.0),
    "bfloat16": Format(16, 8, -126, (2 - 2.0**-7) * 2.0**127),
    "float8_e4m3fn": Format(8, 4, -6, 448.0, has_infinity=False),
    "float8_e5m2": Format(8, 3, -14, 57344.0),
}
_PARTS = {"complex64": "float32", "complex128": "float64"}
_NICKNAMES = {
    "half": "float16",
    "float": "float32",
    "single": "float32",
    "double": "float64",
    "bf16": "bfloat16",
    "bfp16": "bfloat16",
    "int": "int32",
    "long": "int64",
    "short": "int16",
    "bool_": "bool",
    "boolean": "bool",
    "cfloat": "complex64",
    "cdouble": "complex128",
    "e4m3fn": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
}
_ABBREVIATIONS = {"f": "float", "fp": "float", "i": "int", "s": "int", "u": "uint", "c": "complex"}
_LIBRARY_PREFIX = re.compile(r"^(dt_|(torch|np|numpy|tf|tensorflow|jnp|jax\.numpy|ml_dtypes)\.)")


def canonical(spelling: str) -> str:
    """NumPy's or ml_dtypes' name for any accepted spelling of a dtype."""
    name = _LIBRARY_PREFIX.sub("", spelling.strip().lower())
    name = re.sub(r"^(fp|[fisuc])(?=\d)", lambda short: _ABBREVIATIONS[short[0]], name)
    name = _NICKNAMES.get(name, name)
    if name not in ALL:
        raise unknown("dtype", spelling, ALL)
    return name


def real_part(dtype: str) -> str:
    return _PARTS.get(dtype, dtype)


def complex_of(dtype: str) -> str:
    return "complex128" if real_part(dtype) == "float64" else "complex64"


def format_of(dtype: str) -> Format:
    """The format of a floating dtype, or of each part of a complex one."""
    return _FORMATS[real_part(dtype)]


def bits_of(dtype: str) -> int:
    if dtype in INEXACT:
        return format_of(dtype).bits * (2 if dtype in COMPLEX else 1)
    return 8 if dtype == "bool" else int(dtype.lstrip("uint"))


def integer_range(dtype: str) -> tuple[int, int]:
    """The smallest and largest value of an integer or boolean dtype."""
    if dtype == "bool":
        return 0, 1
    bits = bits_of(dtype)
    return (0, 2**bits - 1) if dtype in UNSIGNED else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def widened(dtype: str) -> str:
    """The next floating dtype up, or the dtype itself where there is none."""
    if dtype in COMPLEX:
        return "complex128"
    if dtype in FLOATS:
        return "float32" if bits_of(dtype) < 32 else "float64"
    return dtype


def promote(dtypes: Iterable[str]) -> str:
    """The array API's result type. Where that is silent, the floating operand's type wins."""
    return reduce(_promote_pair, dtypes)


def promotion_is_specified(dtypes: Iterable[str]) -> bool:
    """Whether the array API standard fixes the result type of these operands."""
    names = set(dtypes)
    if len(names) <= 1 or names <= set(UNSIGNED) or names <= set(INTEGERS) - {"uint64"}:
        return True
    return names <= set(INEXACT) - set(FLOAT8) and not {"float16", "bfloat16"} <= names


def _promote_pair(a: str, b: str) -> str:
    a, b = sorted((a, b), key=lambda name: (name in INEXACT, name != "bool", bits_of(name)))
    if a in (b, "bool") or (a in INTEGERS and b in INEXACT):
        return b
    if a in COMPLEX or b in COMPLEX:
        return complex_of(_promote_pair(real_part(a), real_part(b)))
    if a in FLOATS:
        return "float32" if bits_of(a) == bits_of(b) else b
    if (a in SIGNED) == (b in SIGNED):
        return b
    signed, unsigned = (a, b) if a in SIGNED else (b, a)
    bits = max(bits_of(signed), 2 * bits_of(unsigned))
    return f"int{bits}" if bits <= 64 else "float64"
