"""Tensors from a `torch.save` file, read without PyTorch and without running any of its code."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from xref import dtypes
from xref.errors import XrefError
from xref.numerics.rounding import Array
from xref.numerics.value import check_size
from xref.wire import numpy_dtype

_STORAGES = {
    "ByteStorage": "uint8",
    "CharStorage": "int8",
    "ComplexFloatStorage": "complex64",
    "ComplexDoubleStorage": "complex128",
    "UntypedStorage": "uint8",
}


def read_torch_file(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            index = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(index) as file:
                saved = _TensorsOnly(file, archive, index.removesuffix("data.pkl")).load()
    except XrefError:
        raise
    except (zipfile.BadZipFile, StopIteration):
        raise XrefError("not a file of torch.save in its zip format") from None
    except (pickle.PickleError, ArithmeticError, AttributeError, LookupError, TypeError) as error:
        raise XrefError(f"its tensors cannot be read: {error}") from None
    return dict(_named(saved, ""))


class _TensorsOnly(pickle.Unpickler):
    """Resolves the few names that a tensor is saved with, to stand-ins of ours, and no other."""

    def __init__(self, file: IO[bytes], archive: zipfile.ZipFile, folder: str) -> None:
        super().__init__(file)
        self._archive, self._folder = archive, folder

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        # A new function each time, as a pickle can set attributes on whatever it is given.
        if module == "torch._utils" and name in ("_rebuild_tensor_v2", "_rebuild_tensor_v3"):
            return lambda *arguments: _tensor(*arguments)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module in ("torch", "torch.storage") and (
            name.endswith("Storage") or name in dtypes.ALL
        ):
            return dtypes.canonical(_STORAGES.get(name, name.removesuffix("Storage")))
        raise XrefError(f"it holds pickled code ({module}.{name}), which xref does not run")

    def persistent_load(self, reference: Any) -> Array:
        _, dtype, key, *_ = reference
        stored = self._archive.read(f"{self._folder}data/{key}")
        return np.frombuffer(stored, np.uint8).view(numpy_dtype(dtypes.canonical(dtype)))


def _tensor(
    storage: Array, offset: int, shape: Sequence[int], strides: Sequence[int], *rest: Any
) -> Array:
    check_size(shape)
    for extra in rest[2:]:
        if isinstance(extra, str):
            storage = storage.view(numpy_dtype(dtypes.canonical(extra)))
    item = storage.itemsize
    # This constructor refuses a view that reaches outside its buffer.
    steps = [stride * item for stride in strides]
    view: Array = np.ndarray(shape, storage.dtype, storage.view(np.uint8), offset * item, steps)
    lazily = next((extra for extra in rest[2:] if isinstance(extra, dict)), {})
    view = np.conj(view) if lazily.get("conj") else view
    return np.array(-view if lazily.get("neg") else view, order="C")


def _named(saved: Any, name: str) -> Iterator[tuple[str, Array]]:
    if isinstance(saved, np.ndarray):
        yield name or "0", saved
    elif isinstance(saved, dict | list | tuple):
        for key, item in saved.items() if isinstance(saved, dict) else enumerate(saved):
            yield from _named(item, f"{name}.{key}" if name else str(key))
