"""One record for each dtype, and what follows from those. Imports no array library."""

import math
import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from functools import reduce

from xref.errors import unknown


class Rounding(Enum):
    NEAREST_EVEN = auto()
    NEAREST_AWAY = auto()  # a tie goes away from zero
    TOWARD_ZERO = auto()
    AWAY_FROM_ZERO = auto()


@dataclass(frozen=True)
class Storage:
    """How an array holds a dtype. An item of under 8 bits takes the low bits of a byte."""

    bits: int
    _: KW_ONLY
    package: str = "numpy"  # that defines the dtype

    @property
    def unsigned(self) -> str:
        """The integer dtype that holds an item's bits."""
        return f"uint{max(self.bits, 8)}"


@dataclass(frozen=True)
class Format(Storage):
    """A binary floating-point format."""

    precision: int  # its significant bits, where it has the most
    min_exponent: int
    largest: float
    _: KW_ONLY
    has_infinity: bool = True
    has_nan: bool = True
    has_negative_zero: bool = True
    has_zero: bool = True
    has_sign: bool = True
    rounding: Rounding = Rounding.NEAREST_EVEN
    # It has one significant bit less from each of these magnitudes of the exponent on.
    tapers_at: tuple[int, ...] = ()
    least_exponent: int | None = None  # of a tapered format, whose subnormals are powers of two

    @property
    def saturates(self) -> bool:
        """Whether overflow can only give the largest number."""
        return not (self.has_infinity or self.has_nan)

    @property
    def can_flush(self) -> bool:
        """Whether devices flush its subnormals. Under 8 bits those are everyday numbers."""
        return self.has_zero and self.bits >= 8

    @property
    def has_small_range(self) -> bool:
        """Whether its subnormals are normal numbers in float32 registers."""
        return self.smallest_normal > 2.0**-126

    @property
    def roundoff(self) -> float:
        return 2.0**-self.precision

    @property
    def smallest_normal(self) -> float:
        return 2.0**self.min_exponent

    @property
    def smallest_subnormal(self) -> float:
        """The least positive number."""
        return 2.0 ** (self.least_exponent or self.min_exponent - self.precision + 1)

    @property
    def lowest(self) -> float:
        return -self.largest if self.has_sign else self.smallest_subnormal

    def has_room_for(self, number: float) -> bool:
        """Whether a number lies in its range, or is a special value that it has."""
        if abs(number) == math.inf:
            return self.has_infinity
        return self.lowest <= number <= self.largest or (number != number and self.has_nan)


_ML, _EN = "ml_dtypes", "en_dtypes"


def _finite(bits: int, precision: int, min_exponent: int, largest: float, package: str) -> Format:
    """A format in which every code is a number."""
    return Format(
        bits, precision, min_exponent, largest, has_infinity=False, has_nan=False, package=package
    )


def _fnuz(precision: int, min_exponent: int, largest: float) -> Format:
    """A float8 without infinity, whose only NaN has the code of -0."""
    numbers = 8, precision, min_exponent, largest
    return Format(*numbers, has_infinity=False, has_negative_zero=False, package=_ML)


_FORMATS = {
    "float32": Format(32, 24, -126, (2 - 2.0**-23) * 2.0**127),
    "float64": Format(64, 53, -1022, (2 - 2.0**-52) * 2.0**1023),
    "float16": Format(16, 11, -14, 65504.0),
    "bfloat16": Format(16, 8, -126, (2 - 2.0**-7) * 2.0**127, package=_ML),
    "float8_e4m3fn": Format(8, 4, -6, 448.0, has_infinity=False, package=_ML),
    "float8_e5m2": Format(8, 3, -14, 57344.0, package=_ML),
    "float8_e4m3fnuz": _fnuz(4, -7, 240.0),
    "float8_e5m2fnuz": _fnuz(3, -15, 57344.0),
    "float8_e8m0fnu": Format(
        bits=8,
        precision=1,
        min_exponent=-127,
        largest=2.0**127,
        has_infinity=False,
        has_negative_zero=False,
        has_zero=False,
        has_sign=False,
        rounding=Rounding.NEAREST_AWAY,
        package=_ML,
    ),
    "hifloat8": Format(
        bits=8,
        precision=4,
        min_exponent=-15,
        largest=32768.0,
        has_negative_zero=False,
        rounding=Rounding.NEAREST_AWAY,
        tapers_at=(4, 8, 16),
        least_exponent=-22,
        package=_EN,
    ),
    "float6_e2m3fn": _finite(6, 4, 0, 7.5, _ML),
    "float6_e3m2fn": _finite(6, 3, -2, 28.0, _ML),
    "float4_e2m1fn": _finite(4, 2, 0, 6.0, _ML),
    "float4_e1m2": _finite(4, 3, 0, 1.75, _EN),
}
_WIDTHS = {8: Storage(8), 16: Storage(16), 32: Storage(32), 64: Storage(64)}
_WIDTHS[4] = Storage(4, package=_ML)
_STORAGE: dict[str, Storage] = {
    **_FORMATS,
    **{f"{sort}{bits}": each for sort in ("int", "uint") for bits, each in _WIDTHS.items()},
    "complex64": Storage(64),
    "complex128": Storage(128),
    "bool": Storage(8),
}

BOOL: tuple[str, ...] = ("bool",)
SIGNED = tuple(f"int{bits}" for bits in _WIDTHS)
UNSIGNED = tuple(f"uint{bits}" for bits in _WIDTHS)
INTEGERS = SIGNED + UNSIGNED
FLOATS = tuple(_FORMATS)
COMPLEX: tuple[str, ...] = ("complex64", "complex128")
INEXACT = FLOATS + COMPLEX
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEX
ALL = NUMBERS + BOOL
# Kernels store these, and compute in a wider dtype.
SMALL_FLOATS = tuple(name for name in FLOATS if _FORMATS[name].bits <= 8)
NOT_IN_NUMPY = tuple(name for name in ALL if _STORAGE[name].package != "numpy")
OF_EN_DTYPES = tuple(name for name in ALL if _STORAGE[name].package == _EN)
# Frameworks have few operators in these, so most are tried in them only on request.
RARE = tuple(n for n in NOT_IN_NUMPY if n not in ("bfloat16", "float8_e4m3fn", "float8_e5m2"))
ESTABLISHED = tuple(name for name in ALL if name not in RARE)

_PARTS = {"complex64": "float32", "complex128": "float64"}
# As CANN and en_dtypes spell them.
CANN_NAMES = {
    "float8_e8m0": "float8_e8m0fnu",
    "float6_e2m3": "float6_e2m3fn",
    "float6_e3m2": "float6_e3m2fn",
    "float4_e2m1": "float4_e2m1fn",
}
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
    "hif8": "hifloat8",
    "hifp8": "hifloat8",
    **CANN_NAMES,
}
_NICKNAMES |= {
    spelling.partition("_")[2]: _NICKNAMES.get(spelling, spelling)
    for spelling in (*SMALL_FLOATS, *_NICKNAMES)
    if "_e" in spelling
}
_ABBREVIATIONS = {"f": "float", "fp": "float", "i": "int", "s": "int", "u": "uint", "c": "complex"}
_LIBRARY_PREFIX = re.compile(
    r"^(dt_|(torch|np|numpy|tf|tensorflow|jnp|jax\.numpy|(ml|en)_dtypes)\.)"
)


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


def precision_of(dtype: str) -> int:
    return format_of(dtype).precision


def storage_of(dtype: str) -> Storage:
    return _STORAGE[dtype]


def bits_of(dtype: str) -> int:
    return _STORAGE[dtype].bits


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
    if len(names) <= 1 or names & {*SMALL_FLOATS, *RARE}:
        return len(names) <= 1
    if names <= set(UNSIGNED) or names <= set(INTEGERS) - {"uint64"}:
        return True
    return names <= set(INEXACT) and not {"float16", "bfloat16"} <= names


def _promote_pair(a: str, b: str) -> str:
    a, b = sorted((a, b), key=lambda name: (name in INEXACT, name != "bool", bits_of(name)))
    if a in (b, "bool") or (a in INTEGERS and b in INEXACT):
        return b
    if a in COMPLEX or b in COMPLEX:
        return complex_of(_promote_pair(real_part(a), real_part(b)))
    if a in FLOATS:
        return "float32" if bits_of(a) == bits_of(b) or b in SMALL_FLOATS else b
    if (a in SIGNED) == (b in SIGNED):
        return b
    signed, unsigned = (a, b) if a in SIGNED else (b, a)
    bits = max(bits_of(signed), 2 * bits_of(unsigned))
    return f"int{bits}" if bits <= 64 else "float64"
