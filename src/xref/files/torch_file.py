"""Tensors from a `torch.save` file, read without PyTorch and without running any of its code."""

import math
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import FLOAT4_PAIRS, Array, from_float4_pairs, numpy_dtype
from xref.base.limits import CASE_FILE, NESTING, TENSOR_FILE, too_deep
from xref.errors import XrefError
from xref.files.mapped import for_keeping, mapped
from xref.files.pickled import Built, dict_of, name_or_number, unpickled
from xref.numerics.value import check_size

_STORAGES = {
    "ByteStorage": "uint8",
    "CharStorage": "int8",
    "ComplexFloatStorage": "complex64",
    "ComplexDoubleStorage": "complex128",
    "UntypedStorage": "uint8",
}
_MOST_DIMENSIONS = 64  # NumPy's
_MEMBER_HEADER = struct.Struct("<26xHH")  # ends in the lengths of the two fields that follow it
_NUMPY = r"numpy\._?core\.(multiarray|numeric)\."
# By a pattern of names, what is done in their place.
_STAND_INS: Mapping[str, Callable[..., Any]] = {
    # These wrap their first argument. Bytes are pickled as text, which is encoded when it is used.
    r"torch\.(Size|return_types\.\w+)|_codecs\.encode"
    r"|torch\._utils\._rebuild_(parameter(_with_state)?|device_tensor_from_(cpu_tensor|numpy))": (
        lambda first, *_: first
    ),
    # A tensor with attributes.
    r"torch(\._tensor)?\._rebuild_from_type(_v2)?": lambda make, _, arguments, __: make(*arguments),
    rf"numpy\.dtype|{_NUMPY}_reconstruct": lambda *arguments: Built(arguments),
    rf"{_NUMPY}_frombuffer": lambda data, dtype, shape, order: Built(
        (), (1, shape, dtype, order == "F", data)
    ),
    r"(__builtin__|builtins)\.bytes": lambda: b"",
    # Whatever holds no tensor.
    r"torch\.(Tensor|device|nn\.parameter\.Parameter|torch_version\.TorchVersion"
    r"|serialization\._get_layout)"
    rf"|numpy\.ndarray|{_NUMPY}scalar"
    r"|(__builtin__|builtins)\.(complex|set|frozenset|slice|x?range|bytearray)": lambda *_: None,
}


def read_torch_file(path: Path) -> dict[str, Array]:
    if not zipfile.is_zipfile(path):
        raise XrefError("not a file of torch.save in its zip format")
    with zipfile.ZipFile(path) as archive:
        TENSOR_FILE.check_unpacked(archive)
        try:
            saved = _Saved(archive, mapped(path))
            return dict(saved.named(saved.load()))
        except EOFError:
            raise XrefError("its index of tensors is cut short") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
            raise XrefError(f"its tensors cannot be read: {error!s:.100}") from None


class _Saved:
    """Resolves the few names that a tensor is saved with, to stand-ins of ours, and no other."""

    def __init__(self, archive: zipfile.ZipFile, file: Array) -> None:
        index = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
        if index is None:
            raise XrefError("not a file of torch.save: it has no data.pkl")
        CASE_FILE.check(archive.getinfo(index).file_size, "has an index that is")
        self._archive, self._folder = archive, index.removesuffix("data.pkl")
        self._file, self._index = file, archive.read(index)
        self._storages: dict[str, Array] = {}
        self._bytes = self._visits = 0

    def load(self) -> Any:
        order = f"{self._folder}byteorder"
        if order in self._archive.namelist() and self._archive.read(order) != b"little":
            raise XrefError("it was saved on a big-endian machine")
        return unpickled(self._index, self._find, self._storage)

    def named(self, saved: Any, *keys: Any) -> Iterator[tuple[str, Array]]:
        if len(keys) > NESTING.value:
            raise too_deep()
        self._visits += 1  # a list that holds another twice, level upon level, doubles each time
        if self._visits > len(self._index):
            raise XrefError("its lists repeat one another without end")
        saved = self._numpy_array(saved) if isinstance(saved, Built) else saved
        if isinstance(saved, np.ndarray):
            yield ".".join(map(str, keys)) or "0", saved
        elif isinstance(saved, dict | list | tuple):
            for key, item in saved.items() if isinstance(saved, dict) else enumerate(saved):
                yield from self.named(item, *keys, key)

    def _find(self, module: str, name: str) -> Any:
        stand_ins = {
            r"collections\.OrderedDict": dict_of,
            r"torch\._utils\._rebuild_tensor(_v[23])?": self._tensor,
            r"torch_npu\.[\w.]+\._rebuild_npu_tensor": self._tensor,
            **_STAND_INS,
        }
        for pattern, stand_in in stand_ins.items():
            if re.fullmatch(pattern, f"{module}.{name}"):
                return stand_in
        if (module, name) == ("torch", FLOAT4_PAIRS):
            return name
        is_dtype = name.endswith("Storage") or name in dtypes.ALL
        if is_dtype and re.fullmatch(r"torch(_npu)?(\.(storage|cuda|npu))?|ml_dtypes", module):
            return dtypes.canonical(_STORAGES.get(name, name.removesuffix("Storage")))
        raise XrefError(f"it holds pickled code ({module:.40}.{name:.40}), which xref does not run")

    def _numpy_array(self, saved: Built) -> Array | None:
        """None for a dtype, and for an array that holds no numbers."""
        match saved.state:
            case (_, tuple(shape), Built((code, *_), (_, order, *_)), by_column, data):
                pass
            case _:
                return None
        if not (code in dtypes.NOT_IN_NUMPY or re.fullmatch(r"[biufc]\d\d?", code)):
            return None
        self._bytes += len(data)
        TENSOR_FILE.check(self._bytes, "unpacks to a size")
        if order == ">":
            raise XrefError("it holds a big-endian array")
        raw = data.encode("latin-1") if isinstance(data, str) else data
        return np.frombuffer(raw, numpy_dtype(code)).reshape(shape, order="F" if by_column else "C")

    def _storage(self, reference: Any) -> Array:
        dtype, key = (str(name_or_number(reference[n])) for n in (1, 2))
        name = f"{self._folder}data/{key}"
        if name not in self._storages:
            self._storages[name] = self._member(self._archive.getinfo(name))
        return self._storages[name].view(numpy_dtype(dtypes.canonical(dtype)))

    def _member(self, member: zipfile.ZipInfo) -> Array:
        if member.compress_type != zipfile.ZIP_STORED:
            return np.frombuffer(self._archive.read(member), np.uint8)
        fields = _MEMBER_HEADER.unpack_from(self._file.data, member.header_offset)
        start = member.header_offset + _MEMBER_HEADER.size + sum(fields)
        data = self._file[start : start + member.file_size]
        # torch.save can be told to leave the checksums at 0.
        if data.size != member.file_size or member.CRC not in (0, zlib.crc32(data.data)):
            raise XrefError(f"it is damaged: {member.filename!r:.60} fails its checksum")
        return data

    def _tensor(self, storage: Array, offset: int, shape: Any, strides: Any, *rest: Any) -> Array:
        numbers = (offset, *shape, *strides)
        if len(shape) > _MOST_DIMENSIONS or not all(type(n) is int and n >= 0 for n in numbers):
            raise TypeError("a tensor's offset, sizes and strides are not whole numbers")
        check_size(shape)
        for extra in rest[2:]:
            if isinstance(extra, str) and extra != FLOAT4_PAIRS:
                storage = storage.view(numpy_dtype(dtypes.canonical(extra)))
        item, in_pairs = (
            storage.itemsize,
            any(isinstance(x, str) and x == FLOAT4_PAIRS for x in rest[2:]),
        )
        self._bytes += math.prod(shape) * item  # a stride of 0 makes much of little
        TENSOR_FILE.check(self._bytes, "unpacks to a size")
        last = offset + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
        if 0 in shape:
            empty = np.zeros(shape, storage.dtype)
            return from_float4_pairs(empty) if in_pairs else empty
        if last >= storage.size:
            raise IndexError("a tensor reaches outside its storage")
        steps = [stride * item for stride in strides]
        view: Array = np.ndarray(shape, storage.dtype, storage.view(np.uint8), offset * item, steps)
        if in_pairs:
            return from_float4_pairs(view)
        lazily = next((extra for extra in rest[2:] if isinstance(extra, dict)), {})
        view = np.conj(view) if lazily.get("conj") else view
        return for_keeping(np.asarray(-view if lazily.get("neg") else view))
