"""Tensors in `.npy`, `.npz`, `.safetensors`, `.pt` and raw `.bin` files. No file can run code."""

import io
import math
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from xref import dtypes
from xref.errors import XrefError, unknown
from xref.files.damage import DAMAGE, first_line
from xref.files.torch_file import read_torch_file
from xref.limits import TENSOR_FILE
from xref.numerics.rounding import Array
from xref.wire import numpy_dtype

_SAFETENSORS_NAMES = {"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}


def read_tensor(path: Path, shape: tuple[int, ...], dtype: str, key: str | None = None) -> Array:
    """The file's tensor, which must have this dtype, and this shape unless it is stored flat."""
    stored = stored_tensors(path)
    with naming(path):
        array = _chosen(stored, key)
        if is_opaque(array):
            if array.nbytes != math.prod(shape) * numpy_dtype(dtype).itemsize:
                raise other_size(array, shape, dtype)
            array = from_bytes(array, dtype)
        if array.dtype.name != dtype:
            raise XrefError(f"holds {array.dtype.name}, not {dtype}")
        if array.shape not in (shape, (math.prod(shape),)):
            raise XrefError(f"holds {dtype} of shape {list(array.shape)}, not {list(shape)}")
    return np.asarray(array.reshape(shape), dtype=numpy_dtype(dtype), order="C")


def stored_tensors(path: Path) -> dict[str, Array]:
    """A file's tensors by name. They are opaque where the file does not tell their dtype."""
    readers: dict[str, Callable[[Path], dict[str, Array]]] = {
        ".npy": _npy,
        ".npz": _npz,
        ".safetensors": _safetensors,
        ".pt": read_torch_file,
        ".pth": read_torch_file,
        ".bin": lambda raw: {raw.stem: np.fromfile(raw, "V1")},
    }
    with naming(path):
        if (reader := readers.get(path.suffix.lower())) is None:
            raise XrefError(f"not one of {', '.join(readers)}")
        TENSOR_FILE.check(path.stat().st_size)
        if not path.is_file():
            raise XrefError("not a regular file")
        return reader(path)


def other_size(opaque: Array, shape: tuple[int, ...], dtype: str) -> XrefError:
    size = math.prod(shape) * numpy_dtype(dtype).itemsize
    return XrefError(f"holds {opaque.nbytes} bytes, but {dtype}{list(shape)} takes {size}")


def is_opaque(array: Array) -> bool:
    return array.dtype.name.startswith("void") and array.dtype.names is None


def from_bytes(opaque: Array, dtype: str) -> Array:
    item = numpy_dtype(dtype).itemsize
    if opaque.itemsize == item:
        return opaque.view(numpy_dtype(dtype))
    if opaque.itemsize != 1 or opaque.ndim != 1 or opaque.nbytes % item:
        raise XrefError(f"its {opaque.nbytes} bytes are not a whole number of {dtype} elements")
    return opaque.view(np.uint8).view(numpy_dtype(dtype))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong in reading a file into one line that names it."""
    try:
        yield
    except OSError as error:
        raise XrefError(f"{path}: {error.strerror or error}") from None
    except DAMAGE as error:
        raise XrefError(f"{path}: {first_line(error)}") from None


def write_npy(path: Path, array: Array) -> None:
    """bfloat16 and float8 go as opaque items, which `np.load(path).view(dtype)` restores."""
    opaque = array.dtype.name in dtypes.ML_DTYPES
    plain = np.asarray(array, order="C")
    stream = io.BytesIO()  # given a file, NumPy overlooks a write that fails as it is closed
    np.save(stream, plain.view(f"V{array.itemsize}") if opaque else plain, allow_pickle=False)
    path.write_bytes(stream.getbuffer())


def write_bin(path: Path, array: Array) -> None:
    path.write_bytes(array.tobytes())


def write_safetensors(path: Path, arrays: Mapping[str, Array]) -> None:
    from safetensors.numpy import save

    if any(array.dtype.name == "complex128" for array in arrays.values()):
        raise XrefError("safetensors cannot hold complex128; use --format npy or bin")
    path.write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def _npy(path: Path) -> dict[str, Array]:
    return {path.stem: _from_npy_bytes(path.read_bytes())}


def _npz(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        TENSOR_FILE.check_unpacked(archive)
        return {
            n.removesuffix(".npy"): _from_npy_bytes(archive.read(n)) for n in archive.namelist()
        }


def _from_npy_bytes(stored: bytes) -> Array:
    if not stored.startswith(b"\x93NUMPY"):
        raise XrefError("not a NumPy file")
    if b"'<f1'" in stored[:64]:  # as NumPy saves float8_e5m2, and then cannot load it
        stored = stored.replace(b"'<f1'", b"'|V1'", 1)
    stream = io.BytesIO(stored)
    with warnings.catch_warnings(action="ignore"):
        array: Array = np.load(stream, allow_pickle=False)
    if surplus := len(stored) - stream.tell():
        raise XrefError(f"{surplus} bytes follow its array; were several saved to one file?")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _safetensors(path: Path) -> dict[str, Array]:
    from safetensors import SafetensorError, deserialize

    def array(entry: Mapping[str, Any]) -> Array:
        dtype = dtypes.canonical(_SAFETENSORS_NAMES.get(entry["dtype"], entry["dtype"]))
        return from_bytes(np.frombuffer(entry["data"], "V1"), dtype).reshape(entry["shape"])

    try:
        entries = dict(deserialize(path.read_bytes()))
    except SafetensorError as error:
        raise XrefError(str(error)) from None
    return {name: array(entries[name]) for name in sorted(entries, key=lambda n: (len(n), n))}


def _chosen(tensors: Mapping[str, Array], key: str | None) -> Array:
    if key is None and len(tensors) != 1:
        raise XrefError(f"holds {len(tensors)} tensors ({', '.join(tensors)}); name one with key")
    if key is not None and key not in tensors:
        raise unknown("key", key, tensors)
    return tensors[next(iter(tensors)) if key is None else key]
