"""CANN's dtypes: xref's own, some that only Ascend has, and the codes that attributes use."""

import re

from xref.base import dtypes
from xref.errors import XrefError, unknown

ASCEND_ONLY = ("complex32", "hifloat4", "int1", "uint1")
_SPELLINGS = {own: theirs for theirs, own in dtypes.CANN_NAMES.items()}
CODES = {
    "float32": 0,
    "float16": 1,
    "int8": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 6,
    "uint16": 7,
    "uint32": 8,
    "int64": 9,
    "uint64": 10,
    "float64": 11,
    "bool": 12,
    "complex64": 16,
    "complex128": 17,
    "bfloat16": 27,
    "int4": 29,
    "uint1": 30,
    "complex32": 33,
    "hifloat8": 34,
    "float8_e5m2": 35,
    "float8_e4m3fn": 36,
    "float8_e8m0fnu": 37,
    "float4_e2m1fn": 40,
    "float4_e1m2": 41,
}
_PREFIXES = {"c": "complex", "f": "float", "fp": "float", "s": "int", "u": "uint"}


def dtype_named(spelling: object) -> str:
    """The full name of a dtype as a case file spells it."""
    if not isinstance(spelling, str):
        raise XrefError(f"{spelling!r} is not a dtype's name")
    name = re.sub(r"^(dt_|torch\.)", "", spelling.strip().lower())
    name = re.sub(r"^(fp|[cfsu])(?=\d)", lambda short: _PREFIXES[short[0]], name)
    name = re.sub(r"^hifp?(?=\d)", "hifloat", name)
    if name in ASCEND_ONLY:
        return name
    try:
        return dtypes.canonical(name if name.startswith("hif") else spelling)
    except XrefError:
        raise unknown("dtype", spelling, dtypes.ALL + ASCEND_ONLY) from None


def spelled(dtype: str) -> str:
    """As TTK writes it."""
    return _SPELLINGS.get(dtype, dtype)


def dtype_coded(code: object) -> str:
    """The dtype that an attribute such as `dst_type` stands for."""
    if isinstance(code, str):
        return dtype_named(code)
    for name, known in CODES.items():
        if code == known:
            return name
    raise XrefError(f"{code!r} is not a dtype code")
