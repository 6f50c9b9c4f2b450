"""Arguments on their way into a golden, and its results on their way out."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xref.base.arrays import BIT_PATTERNS, FLOAT4_PAIRS, from_float4_pairs, under_own_name
from xref.base.dtypes import CANN_NAMES
from xref.runtime.wire import Tensor


class NotAnArray(Exception):
    """A result that is no array of numbers."""


class StrangeDtype(Exception):
    """An array of a dtype that xref does not know."""


def encoded(value: Any, tensors: list[Tensor]) -> Any:
    """A nesting of arrays and plain values as JSON. The arrays are appended to `tensors`."""
    if isinstance(value, np.ndarray):
        tensors.append(Tensor.of(value))
        return {"tensor": len(tensors) - 1}
    if isinstance(value, np.dtype):
        return {"dtype": value.name}
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, dict):
        return {"dict": {str(key): encoded(item, tensors) for key, item in value.items()}}
    if isinstance(value, (tuple, list)):
        items = [encoded(item, tensors) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    return value.item() if isinstance(value, np.generic) else value


def decoded(value: Any, tensors: Sequence[Any], dtype: Callable[[str], Any]) -> Any:
    if isinstance(value, list):
        return [decoded(item, tensors, dtype) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "dict":
        return {key: decoded(item, tensors, dtype) for key, item in content.items()}
    if tag == "tuple":
        return tuple(decoded(content, tensors, dtype))
    if tag == "complex":
        return complex(*content)
    return dtype(content) if tag == "dtype" else tensors[content]


def torch_dtype(name: str) -> Any:
    return getattr(import_module("torch"), name)


def to_torch(array: NDArray[Any]) -> Any:
    """Shares the array's memory, except under a negative stride, which torch does not have."""
    if type(array) is not np.ndarray and hasattr(array, "symbol"):  # it is being traced
        return import_module("torch").from_numpy(array)
    tensor = Tensor.of(array if min(array.strides, default=0) >= 0 else array.copy())
    if not tensor.is_bits:
        return import_module("torch").from_numpy(tensor.storage)
    signed = tensor.storage.view(f"i{array.itemsize}")  # an old torch has no uint16
    return import_module("torch").from_numpy(signed).view(torch_dtype(tensor.dtype))


def under_canns_name(array: NDArray[Any]) -> NDArray[Any]:
    """TTK takes some formats from en_dtypes, and its goldens go by their names there."""
    theirs = [name for name, own in CANN_NAMES.items() if own == array.dtype.name]
    dtype: np.dtype[Any] = getattr(import_module("en_dtypes"), theirs[0]) if theirs else array.dtype
    return array.view(dtype)


def to_array(value: Any) -> NDArray[Any]:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        value = value.detach().cpu().resolve_conj().resolve_neg()
        name = str(value.dtype).removeprefix("torch.")
        if name == "complex32":
            value = torch.view_as_real(value)
        elif name == FLOAT4_PAIRS:
            return from_float4_pairs(value.view(torch.uint8).numpy())
        elif name in BIT_PATTERNS:
            bits = value.view(torch.int16 if name == "bfloat16" else torch.uint8).numpy()
            return Tensor(name, bits).array()
        value = value.numpy()
    array = under_own_name(np.asarray(value))
    if array.dtype.kind in "OUS":
        raise NotAnArray("None" if value is None else f"a {type(value).__name__}, and no numbers")
    if array.dtype.char in "gG":  # long double, which differs from machine to machine
        return array.astype(np.float64 if array.dtype.char == "g" else np.complex128)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def as_arrays(result: Any) -> Any:
    """The result with an array for each leaf. None stays, as an absent output."""
    if isinstance(result, (tuple, list)):
        return [as_arrays(part) for part in result]
    if result is None:
        return None
    array = to_array(result)
    is_numpys = array.dtype.isbuiltin != 2 and array.dtype.kind in "biufc"
    if not (is_numpys or Tensor.of(array).is_bits):
        raise StrangeDtype(array.dtype.name)
    return array
