"""Messages between the host and a worker: a JSON header, then the raw bytes of its arrays."""

import json
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LENGTH = struct.Struct("<Q")
_BIT_PATTERNS = {"bfloat16": "uint16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name in _BIT_PATTERNS:
        import ml_dtypes  # slow to import, and a worker may do without it

        name = getattr(ml_dtypes, name)
    return np.dtype(name)


@dataclass(frozen=True)
class Tensor:
    """An array and its dtype's name. The dtypes that NumPy lacks are held as unsigned integers."""

    dtype: str
    storage: NDArray[Any]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Tensor":
        name = array.dtype.name
        return cls(name, array.view(_BIT_PATTERNS[name]) if name in _BIT_PATTERNS else array)

    @property
    def is_bits(self) -> bool:
        return self.dtype in _BIT_PATTERNS

    def array(self) -> NDArray[Any]:
        return self.storage.view(numpy_dtype(self.dtype))


def send(
    write: Callable[[memoryview], object], header: Mapping[str, Any], tensors: Sequence[Tensor] = ()
) -> None:
    layouts = [_layout(tensor) for tensor in tensors]
    text = json.dumps({**header, "tensors": layouts}).encode()
    write(memoryview(_LENGTH.pack(len(text)) + text))
    for tensor in tensors:
        if tensor.storage.size:
            write(_bytes_of(np.ascontiguousarray(tensor.storage)))


def receive(read_into: Callable[[memoryview], int]) -> tuple[dict[str, Any], list[Tensor]]:
    """The next message. Raises EOFError if the other side has gone."""

    def fill(buffer: memoryview) -> None:
        while buffer.nbytes:
            count = read_into(buffer)
            if not count:
                raise EOFError
            buffer = buffer[count:]

    length = bytearray(_LENGTH.size)
    fill(memoryview(length))
    text = bytearray(_LENGTH.unpack(length)[0])
    fill(memoryview(text))
    header: dict[str, Any] = json.loads(text)
    tensors = []
    for layout in header.pop("tensors"):
        storage = np.empty(layout["shape"], _BIT_PATTERNS.get(layout["dtype"], layout["dtype"]))
        if storage.size:
            fill(_bytes_of(storage))
            if layout["strides"]:
                storage = _strided(storage, layout["strides"])
        tensors.append(Tensor(layout["dtype"], storage))
    return header, tensors


def is_plain(array: NDArray[Any]) -> bool:
    """Whether the array is laid out in row-major order, with no negative stride even unused."""
    return array.flags.c_contiguous and all(stride >= 0 for stride in array.strides)


def _layout(tensor: Tensor) -> dict[str, Any]:
    array = tensor.storage
    strided = not is_plain(array) and not any(step % array.itemsize for step in array.strides)
    strides = [step // array.itemsize for step in array.strides] if strided else None
    return {"dtype": tensor.dtype, "shape": array.shape, "strides": strides}


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _strided(values: NDArray[Any], strides: Sequence[int]) -> NDArray[Any]:
    """The same values in a view with the strides, in elements, that the sender's array had."""
    spans = [(size - 1) * stride for size, stride in zip(values.shape, strides, strict=True)]
    base = np.zeros(sum(map(abs, spans)) + 1, values.dtype)
    start = -sum(span for span in spans if span < 0)
    steps = [stride * values.itemsize for stride in strides]
    view: NDArray[Any] = np.ndarray(values.shape, base.dtype, base, start * base.itemsize, steps)
    view[...] = values
    return view
