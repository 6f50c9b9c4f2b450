"""A file's bytes, mapped read-only, so that a large tensor takes no memory of its own."""

import mmap
from contextlib import suppress
from pathlib import Path

import numpy as np

from xref.base.arrays import Array

# A mapping holds a descriptor open, and a tensor list may have thousands of small tensors.
_LEAST_BYTES = 1 << 20


def mapped(path: Path) -> Array:
    """Outlives the file's removal or replacement, but not its being rewritten in place."""
    with path.open("rb") as file:
        if path.stat().st_size >= _LEAST_BYTES:
            with suppress(OSError):  # not every file system can map
                return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        return np.frombuffer(file.read(), np.uint8)


def for_keeping(view: Array) -> Array:
    """A part of a file, copied only if it is small, misaligned or not in row-major order."""
    return view.copy() if view.nbytes < _LEAST_BYTES else np.require(view, None, ["C", "A"])
