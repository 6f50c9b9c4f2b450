"""Tensors in `.npy`, `.npz`, `.safetensors`, `.pt` and raw `.bin` files. No file can run code."""

import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import FLOAT4_PAIRS, Array, numpy_dtype, packed, unpacked
from xref.base.backports import no_warnings
from xref.base.limits import TENSOR_FILE
from xref.errors import XrefError, unknown
from xref.files.damage import naming
from xref.files.mapped import for_keeping, mapped
from xref.files.narrowing import from_bit_patterns, narrowed
from xref.files.packing import can_pack, from_codes
from xref.files.torch_file import read_torch_file
from xref.records.nibbles import Nibbles

_SAFETENSORS_NAMES = {
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn",
}
_NPY_HEADER_BYTES = 1 << 14  # NumPy reads none above 10,000


def read_tensor(
    path: Path,
    shape: tuple[int, ...],
    dtype: str,
    key: str | None = None,
    nibbles: Nibbles | None = None,
) -> Array:
    """The file's tensor, whose values must be of this dtype, in this shape or flat."""
    stored = stored_tensors(path)
    with naming(path):
        array = from_codes(_chosen(stored, key), shape, dtype, nibbles)
        typed = from_raw(array, shape, dtype) if is_opaque(array) else array
        typed = narrowed(from_bit_patterns(typed, dtype), dtype)
        if typed.dtype.name != dtype and is_opaque(array):
            raise other_size(array, shape, dtype)
        if (array := typed).dtype.name != dtype:
            raise XrefError(f"holds {array.dtype.name}, not {dtype}")
        if array.shape not in (shape, (math.prod(shape),)):
            raise XrefError(f"holds {dtype} of shape {list(array.shape)}, not {list(shape)}")
    return np.asarray(for_keeping(array).reshape(shape), dtype=numpy_dtype(dtype))


def stored_tensors(path: Path) -> dict[str, Array]:
    """A file's tensors by name, read-only. They are opaque where it does not tell their dtype."""
    readers: dict[str, Callable[[Path], dict[str, Array]]] = {
        ".npy": _npy,
        ".npz": _npz,
        ".safetensors": _safetensors,
        ".pt": read_torch_file,
        ".pth": read_torch_file,
        ".bin": lambda raw: {raw.stem: mapped(raw).view("V1")},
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
    other = f", or {size // 2} if it is packed" * (dtypes.bits_of(dtype) == 4 and size % 2 == 0)
    return XrefError(f"holds {opaque.nbytes} bytes, but {dtype}{list(shape)} takes {size}{other}")


def is_opaque(array: Array) -> bool:
    return array.dtype.name.startswith("void") and array.dtype.names is None


def from_raw(opaque: Array, shape: tuple[int, ...], dtype: str, wider: str | None = None) -> Array:
    """In `dtype`, or in the wider one that the size fits: by default, any wider float."""
    once = wider or dtypes.widened(dtype)
    for candidate in (dtype, once, dtypes.widened(once)):
        if opaque.nbytes == math.prod(shape) * numpy_dtype(candidate).itemsize:
            return from_bytes(opaque, candidate)
    raise other_size(opaque, shape, dtype)


def from_bytes(opaque: Array, dtype: str) -> Array:
    item = numpy_dtype(dtype).itemsize
    if opaque.itemsize == item:
        return opaque.view(numpy_dtype(dtype))
    if opaque.itemsize != 1 or opaque.ndim != 1 or opaque.nbytes % item:
        raise XrefError(f"its {opaque.nbytes} bytes are not a whole number of {dtype} elements")
    return opaque.view(np.uint8).view(numpy_dtype(dtype))


def write_npy(path: Path, array: Array) -> None:
    """Dtypes that NumPy lacks go as opaque items, which `np.load(path).view(dtype)` restores."""
    opaque = array.dtype.name in dtypes.NOT_IN_NUMPY
    plain = np.asarray(array, order="C")
    stream = io.BytesIO()  # given a file, NumPy overlooks a write that fails as it is closed
    np.save(stream, plain.view(f"V{array.itemsize}") if opaque else plain, allow_pickle=False)
    _write(path, stream.getbuffer())


def write_bin(path: Path, array: Array, nibbles: Nibbles | None = None) -> None:
    """4-bit items go in pairs if `nibbles` gives their order."""
    high_first = nibbles is Nibbles.HIGH_FIRST
    _write(path, (packed(array, high_first=high_first) if nibbles else array).tobytes())


def write_safetensors(path: Path, arrays: Mapping[str, Array]) -> None:
    """A dtype that the format lacks goes as bytes. 4-bit items go in pairs where they can."""
    from safetensors import TensorSpec, serialize

    if any(array.dtype.name == "complex128" for array in arrays.values()):
        raise XrefError("safetensors cannot hold complex128; use --format npy or bin")
    stored, specs = {}, {}  # a spec only points at its bytes
    for key, array in arrays.items():
        dtype, data = array.dtype.name, np.asarray(array, order="C")
        if can_pack(array):
            data = packed(array).reshape(*array.shape[:-1], array.shape[-1] // 2)
            dtype = FLOAT4_PAIRS if dtype == "float4_e2m1fn" else "uint8"
        elif dtypes.bits_of(dtype) < 8 or dtype in dtypes.OF_EN_DTYPES:
            dtype = "uint8"
        stored[key] = data
        specs[key] = TensorSpec(
            dtype=dtype, shape=data.shape, data_ptr=data.ctypes.data, data_len=data.nbytes
        )
    _write(path, bytes(serialize(specs)))


def _write(path: Path, data: bytes | memoryview) -> None:
    path.unlink(missing_ok=True)  # an input that is mapped from it keeps the old bytes
    path.write_bytes(data)


def _npy(path: Path) -> dict[str, Array]:
    return {path.stem: _from_npy_bytes(mapped(path))}


def _npz(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        TENSOR_FILE.check_unpacked(archive)
        return {
            name.removesuffix(".npy"): _from_npy_bytes(np.frombuffer(archive.read(name), np.uint8))
            for name in archive.namelist()
        }


def _from_npy_bytes(stored: Array) -> Array:
    head = stored[:_NPY_HEADER_BYTES].tobytes()
    if not head.startswith(b"\x93NUMPY"):
        raise XrefError("not a NumPy file")
    # As NumPy saves float8_e5m2, and then cannot load it.
    stream = io.BytesIO(head.replace(b"'<f1'", b"'|V1'", 1))
    npy = np.lib.format
    is_short = npy.read_magic(stream) == (1, 0)
    with no_warnings():
        read_header = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(stream)
    if dtype.hasobject:
        raise XrefError("it holds pickled objects, which xref does not load")
    data = stored[stream.tell() :]
    if (surplus := data.size - math.prod(shape) * dtype.itemsize) < 0:
        raise XrefError(f"it is cut short: {-surplus} bytes of its array are missing")
    if surplus:
        raise XrefError(f"{surplus} bytes follow its array; were several saved to one file?")
    array: Array = np.ndarray(shape, dtype, data, order="F" if by_column else "C")
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def _safetensors(path: Path) -> dict[str, Array]:
    from safetensors import SafetensorError, safe_open

    try:  # the library checks the header, but would copy each tensor
        with safe_open(path, "numpy") as checked:
            names = checked.keys()
    except SafetensorError as error:
        raise XrefError(str(error)) from None
    stored = mapped(path)
    start = 8 + int.from_bytes(stored[:8].tobytes(), "little")
    entries = json.loads(stored[8:start].tobytes())

    def array(entry: Mapping[str, Any]) -> Array:
        if entry["dtype"].startswith("F6_"):
            raise XrefError("safetensors does not say how float6 is packed; store each code as U8")
        dtype = dtypes.canonical(_SAFETENSORS_NAMES.get(entry["dtype"], entry["dtype"]))
        data = stored[start:][slice(*entry["data_offsets"])]
        items = unpacked(data, dtype) if entry["dtype"] == "F4" else data.view(numpy_dtype(dtype))
        return np.reshape(items, tuple(entry["shape"]))

    return {name: array(entries[name]) for name in sorted(names, key=lambda n: (len(n), n))}


def _chosen(tensors: Mapping[str, Array], key: str | None) -> Array:
    if key is None and len(tensors) != 1:
        raise XrefError(f"holds {len(tensors)} tensors ({', '.join(tensors)}); name one with key")
    if key is not None and key not in tensors:
        raise unknown("key", key, tensors)
    return tensors[next(iter(tensors)) if key is None else key]
