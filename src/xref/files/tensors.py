"""Tensors in `.npy`, `.npz`, `.safetensors` and raw `.bin` files. No file can run code."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from xref import dtypes
from xref.errors import XrefError, unknown
from xref.numerics.rounding import Array
from xref.wire import numpy_dtype

_T = TypeVar("_T")
_SAFETENSORS_NAMES = {"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}


def read_tensor(path: Path, shape: tuple[int, ...], dtype: str, key: str | None = None) -> Array:
    """The file's tensor, which must have this dtype, and this shape unless it is stored flat."""
    readers = {".npy": _numpy, ".npz": _numpy, ".safetensors": _safetensors, ".bin": _raw}
    try:
        if (reader := readers.get(path.suffix.lower())) is None:
            raise XrefError(f"not one of {', '.join(readers)}")
        array = reader(path, dtype, key)
        if array.dtype.name != dtype:
            raise XrefError(f"holds {array.dtype.name}, not {dtype}")
        if array.shape not in (shape, (math.prod(shape),)):
            raise XrefError(f"holds {dtype} of shape {list(array.shape)}, not {list(shape)}")
    except OSError as error:
        raise XrefError(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise XrefError(f"{path}: {str(error).splitlines()[0]}") from None
    return np.asarray(array.reshape(shape), dtype=numpy_dtype(dtype), order="C")


def write_npy(path: Path, array: Array) -> None:
    """bfloat16 and float8 go as opaque items, which `np.load(path).view(dtype)` restores."""
    opaque = array.dtype.name in dtypes.ML_DTYPES
    plain = np.asarray(array, order="C")
    np.save(path, plain.view(f"V{array.itemsize}") if opaque else plain, allow_pickle=False)


def write_bin(path: Path, array: Array) -> None:
    path.write_bytes(array.tobytes())


def write_safetensors(path: Path, arrays: Mapping[str, Array]) -> None:
    from safetensors.numpy import save

    if any(array.dtype.name == "complex128" for array in arrays.values()):
        raise XrefError("safetensors cannot hold complex128; use --format npy or bin")
    path.write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def _raw(path: Path, dtype: str, key: str | None) -> Array:
    size, item = path.stat().st_size, numpy_dtype(dtype).itemsize
    if size % item:
        raise XrefError(f"its {size} bytes are not a whole number of {dtype} elements")
    return np.fromfile(path, np.uint8).view(numpy_dtype(dtype))


def _numpy(path: Path, dtype: str, key: str | None) -> Array:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise XrefError("not a NumPy file")
        file.seek(0)
        loaded = np.load(file, allow_pickle=False)
        array: Array = loaded if isinstance(loaded, np.ndarray) else _chosen(loaded, key)
    if array.dtype.kind == "V" and array.itemsize == numpy_dtype(dtype).itemsize:
        return array.view(numpy_dtype(dtype))
    return array


def _safetensors(path: Path, dtype: str, key: str | None) -> Array:
    from safetensors import SafetensorError, deserialize

    try:
        entry = _chosen(dict(deserialize(path.read_bytes())), key)
    except SafetensorError as error:
        raise XrefError(str(error)) from None
    stored = dtypes.canonical(_SAFETENSORS_NAMES.get(entry["dtype"], entry["dtype"]))
    return np.frombuffer(entry["data"], np.uint8).view(numpy_dtype(stored)).reshape(entry["shape"])


def _chosen(tensors: Mapping[str, _T], key: str | None) -> _T:
    if key is None and len(tensors) != 1:
        raise XrefError(f"holds {len(tensors)} tensors ({', '.join(tensors)}); name one with key")
    if key is not None and key not in tensors:
        raise unknown("key", key, tensors)
    return tensors[next(iter(tensors)) if key is None else key]
