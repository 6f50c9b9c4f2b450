"""The memory that an array shares with its views, and which tensor each element came from."""

from math import prod

import numpy as np

from xref.base.arrays import Array, dtype_of
from xref.base.graph import Symbol
from xref_adapters.common.tracing import Builder

_INDEX = np.dtype(np.int64)


class ArrayStorage:
    """A write only notes its source. A read puts together the pieces that it reaches.

    So an array that a loop fills row by row becomes one `concat` of its rows.
    """

    def __init__(self, graph: Builder, memory: Array, content: Symbol | str, is_constant: bool):
        """The memory has no gaps. If no node computes it, `content` names the input to make."""
        self.graph, self.memory = graph, memory
        self.is_constant = is_constant  # nothing in it depends on the function's arguments
        self.writes = 0
        self.why_read_only = ""
        self._first = content
        self._later: list[Symbol] = []
        # The pieces' elements are numbered in one run: each piece's first number, and the end.
        self._starts = [0, memory.size]
        self._numbers: Array | None = None

    def read(self, view: Array) -> Symbol:
        if self._numbers is None and self._is_whole(view):
            return self._piece(0)
        if not view.size:
            return self.graph.full(0, dtype_of(view), view.shape)
        return self._assembled(self._numbers_of(view))

    def write(self, view: Array, key: tuple[object, ...], values: Symbol) -> None:
        """Notes `view[key] = values`, of the same shape, before the memory changes."""
        self.writes += 1
        if len(key) == 1 and key[0] is ... and self._is_whole(view):
            self._first, self._later, self._numbers = values, [], None
            self._starts = [0, view.size]
            return
        self._piece(0)
        start, end = self._starts[-1], self._starts[-1] + prod(values.shape)
        self._numbers_of(view)[key] = np.arange(start, end).reshape(values.shape)  # type: ignore[index]
        self._later.append(values)
        self._starts.append(end)

    def _is_whole(self, view: Array) -> bool:
        return (view.shape, view.strides) == (self.memory.shape, self.memory.strides)

    def _piece(self, position: int) -> Symbol:
        if isinstance(self._first, str):
            self._first = self.graph.input(self._first, self.memory.copy())
        return self._later[position - 1] if position else self._first

    def _numbers_of(self, view: Array) -> Array:
        """The same view of an array that holds each element's number."""
        if self._numbers is None:
            self._numbers = np.empty(self.memory.size, _INDEX)
            self._numbers_of(self.memory)[...] = _counted(self.memory.shape)
        if not view.size:
            return np.empty(view.shape, _INDEX)
        offset, *strides = (
            distance // view.itemsize * _INDEX.itemsize
            for distance in (view.ctypes.data - self.memory.ctypes.data, *view.strides)
        )
        numbers: Array = np.ndarray(view.shape, _INDEX, self._numbers, offset, strides)
        return numbers

    def _assembled(self, numbers: Array) -> Symbol:
        low, high = self._owners(np.array([numbers.min(), numbers.max()]))
        if low == high:
            return self._part(self._piece(low), numbers - self._starts[low])
        owners = self._owners(numbers)
        used = np.unique(owners)
        for axis, size in enumerate(numbers.shape):
            slabs = np.moveaxis(owners, axis, 0).reshape(size, -1)
            cuts = np.flatnonzero(np.diff(slabs[:, 0])) + 1
            if len(cuts) + 1 == len(used) and (slabs == slabs[:, :1]).all():
                blocks = np.split(numbers, cuts, axis)
                return self.graph.concat([*map(self._assembled, blocks)], axis)
        joined = self.graph.concat([self.graph.flatten(self._piece(n)) for n in used], 0)
        starts, sizes = np.array(self._starts)[used], np.diff(self._starts)[used]
        shifts = np.cumsum(sizes) - sizes - starts
        return self._part(joined, numbers + shifts[np.searchsorted(used, owners)])

    def _owners(self, numbers: Array) -> Array:
        return np.searchsorted(self._starts, numbers, "right") - 1

    def _part(self, x: Symbol, places: Array) -> Symbol:
        """The elements at these places of the flattened x, as slices if they form a block."""
        corners = [np.unravel_index(places.flat[n], x.shape) for n in (0, -1)]
        block = [slice(int(a), int(b) + 1) for a, b in zip(*corners, strict=True)]
        if np.array_equal(_counted(x.shape)[tuple(block)].ravel(), places.ravel()):
            return self.graph.reshape(self.graph.subscript(x, block), places.shape)
        index = self.graph.input("places", np.array(places, order="C"))
        return self.graph.take(self.graph.flatten(x), index)


def _counted(shape: tuple[int, ...]) -> Array:
    return np.arange(prod(shape)).reshape(shape)
