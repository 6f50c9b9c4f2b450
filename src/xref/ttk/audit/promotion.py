"""TTK's Promote mode, in which a golden is given wider floats than the device."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.numerics.rounding import convert

_WIDER = {
    "float16": "float32",
    "bfloat16": "float32",
    "float32": "float64",
    "complex64": "complex128",
}
_PROMOTING = ("cross_check", "mixed", "mix_tolerance")  # the comparisons that force the mode
_OF_DTYPES = ("input_dtypes", "output_dtypes", "tensor_dtypes")


def applies(arrays: Sequence[Array], results: Sequence[str]) -> bool:
    """Only a real float among the outputs is compared in a way that forces the mode."""
    has_narrow = any(array.dtype.name in _WIDER for array in arrays)
    return has_narrow and any(name in _WIDER and name in dtypes.FLOATS for name in results)


def is_asked_for(standards: Mapping[str, str], dtype: str) -> bool | None:
    """Whether a golden's own comparison forces the mode. None where it names none."""
    return standards[dtype] in _PROMOTING if dtype in standards else None


def promoted(
    arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    def widened(x: Any, is_name: bool = False) -> Any:
        if isinstance(x, list | tuple):
            return type(x)(widened(part, is_name) for part in x)
        if isinstance(x, np.ndarray) and x.dtype.name in _WIDER:
            return x.astype(numpy_dtype(_WIDER[x.dtype.name]))
        return _WIDER.get(x, x) if is_name else x

    named = {key: widened(value, key in _OF_DTYPES) for key, value in keywords.items()}
    return [*map(widened, arguments)], {**named, "golden_mode": "Promote"}


def narrowed(answer: Sequence[Array], wanted: Sequence[str]) -> list[Array]:
    """Its wider floats rounded to the outputs' dtypes, which is all that a device could match."""
    outputs = list(answer)
    for number, (array, dtype) in enumerate(zip(answer, wanted, strict=False)):
        is_alike = (array.dtype.name in dtypes.COMPLEX) == (dtype in dtypes.COMPLEX)
        if dtype in _WIDER and array.dtype.name in dtypes.INEXACT and is_alike:
            with np.errstate(all="ignore"):
                outputs[number] = convert(array, dtype)
    return outputs
