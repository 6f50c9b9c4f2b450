"""Messages between the host and a worker: a JSON header, then the raw bytes of its arrays."""

import json
import mmap
import os
import socket
import struct
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from xref.base.arrays import BIT_PATTERNS, Array, dtype_of, is_plain, numpy_dtype

_LENGTH = struct.Struct("<Q")
_SMALL_BYTES = 1 << 16
_FILE_BYTES = 1 << 23


@dataclass(frozen=True)
class Tensor:
    """An array and its dtype's name. The dtypes that NumPy lacks are held as unsigned integers."""

    dtype: str
    storage: Array

    @classmethod
    def of(cls, array: Array) -> "Tensor":
        name = dtype_of(array)
        return cls(name, array.view(BIT_PATTERNS[name]) if name in BIT_PATTERNS else array)

    @property
    def is_bits(self) -> bool:
        return self.dtype in BIT_PATTERNS

    def array(self) -> Array:
        return self.storage.view(numpy_dtype(self.dtype))


@dataclass(frozen=True)
class Files:
    """How descriptors cross a channel. A large array travels as a file that has no name."""

    send: Callable[[int], object]
    receive: Callable[[], int]


def files_on(channel: socket.socket, retrying: Callable[[Any], Any] = lambda do: do()) -> Files:
    def receive() -> int:
        descriptors = retrying(lambda: socket.recv_fds(channel, 1, 1))[1]
        if not descriptors:
            raise EOFError
        return int(descriptors[0])

    return Files(lambda fd: retrying(lambda: socket.send_fds(channel, [b"f"], [fd])), receive)


def send(
    write: Callable[[Any], object],
    header: Mapping[str, Any],
    tensors: Sequence[Tensor] = (),
    files: Files | None = None,
) -> None:
    """Calls `write` once if the message is small."""
    layouts = [_layout(tensor) for tensor in tensors]
    if sum(tensor.storage.nbytes for tensor in tensors) < _SMALL_BYTES:
        contents = [tensor.storage.tobytes() for tensor in tensors]
        write(b"".join([_framed(header, layouts), *contents]))
        return
    with ExitStack() as stack:
        stored = [files and _stored(tensor.storage, stack) for tensor in tensors]
        for layout, descriptor in zip(layouts, stored, strict=True):
            layout["file"] = descriptor is not None
        write(_framed(header, layouts))
        for tensor, descriptor in zip(tensors, stored, strict=True):
            if files and isinstance(descriptor, int):
                files.send(descriptor)
            elif tensor.storage.size:
                write(_bytes_of(np.ascontiguousarray(tensor.storage)))


def receive(
    read_into: Callable[[memoryview], int], files: Files | None = None
) -> tuple[dict[str, Any], list[Tensor]]:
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
    header: dict[str, Any] = json.loads(text.decode())
    tensors = []
    for layout in header.pop("tensors"):
        dtype = BIT_PATTERNS.get(layout["dtype"], layout["dtype"])
        if files and layout.get("file"):
            storage = _mapped(files.receive(), dtype).reshape(layout["shape"])
        else:
            storage = np.empty(layout["shape"], dtype)
            if storage.size:
                fill(_bytes_of(storage))
        if storage.size and layout["strides"]:
            storage = _strided(storage, layout["strides"])
        tensors.append(Tensor(layout["dtype"], storage))
    return header, tensors


def _framed(header: Mapping[str, Any], layouts: Sequence[Mapping[str, Any]]) -> bytes:
    text = json.dumps({**header, "tensors": layouts}).encode()
    return _LENGTH.pack(len(text)) + text


def _stored(array: Array, stack: ExitStack) -> int | None:
    """The descriptor of a file with the array's bytes; None if it is small or the disk is full."""
    if array.nbytes < _FILE_BYTES:
        return None
    try:
        file = stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        remaining = _bytes_of(np.ascontiguousarray(array))
        while remaining.nbytes:
            remaining = remaining[file.write(remaining) :]
    except OSError:
        return None
    return file.fileno()


def _mapped(descriptor: int, dtype: str) -> Array:
    try:
        return np.frombuffer(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY), dtype)
    finally:
        os.close(descriptor)


def _layout(tensor: Tensor) -> dict[str, Any]:
    array = tensor.storage
    strided = not is_plain(array) and not any(step % array.itemsize for step in array.strides)
    strides = [step // array.itemsize for step in array.strides] if strided else None
    return {"dtype": tensor.dtype, "shape": array.shape, "strides": strides}


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _strided(values: Array, strides: Sequence[int]) -> Array:
    """The same values in a view with the strides, in elements, that the sender's array had."""
    spans = [(size - 1) * stride for size, stride in zip(values.shape, strides, strict=True)]
    base = np.zeros(sum(map(abs, spans)) + 1, values.dtype)
    start = -sum(span for span in spans if span < 0)
    steps = [stride * values.itemsize for stride in strides]
    view: Array = np.ndarray(values.shape, base.dtype, base, start * base.itemsize, steps)
    view[...] = values
    return view
