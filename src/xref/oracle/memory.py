"""Keeps what was worked out for some inputs, so that a second answer to them is judged quickly."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.oracle import parallel
from xref.spec.problem import Problem

_MOST_KEPT = 256 << 20
_HASHED = 1 << 22  # elements at a time


@dataclass
class Memory:
    """The regions that were worked out for some inputs, as far as there is room for them."""

    _kept: dict[Hashable, Any] = field(default_factory=dict)
    _size: int = 0
    _lock: Lock = field(default_factory=Lock)

    def get(self, key: Hashable) -> Any:
        return self._kept.get(key, (None,))[0]

    def keep(self, key: Hashable, value: Any, size: int) -> None:
        """What came first stays, since every answer is read from its start."""
        with self._lock:
            self._size -= self._kept.pop(key, (None, 0))[1]
            if self._size + size <= _MOST_KEPT:
                self._kept[key], self._size = (value, size), self._size + size


def memory_for(problem: Problem) -> Memory:
    """That of the last problem if its inputs were equal, whoever has changed them in between."""
    arrays = [array for _, array in problem.tensors()]
    if sum(array.nbytes for array in arrays) > 4 * _MOST_KEPT:  # next to nothing would be kept
        return Memory()
    chunks = [(array, start) for array in arrays for start in range(0, array.size, _HASHED)]
    is_large = sum(array.size for array in arrays) > _HASHED
    digests = tuple((parallel.each if is_large else map)(_digest, chunks))
    forms = problem.arguments(lambda _, array: (array.dtype.name, array.shape))
    return _memory_of((repr(forms), digests))


@lru_cache(maxsize=1)
def _memory_of(inputs: Hashable) -> Memory:
    return Memory()


def _digest(chunk: tuple[Array, int]) -> bytes:
    array, start = chunk
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    return hashlib.sha256(np.asarray(flat[start : start + _HASHED]).view(np.uint8).data).digest()
