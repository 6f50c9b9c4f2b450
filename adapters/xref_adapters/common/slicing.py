"""Slicing routes that frameworks share."""

from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.layout import from_front


def piece_sizes(x: Any, sizes: Any, axis: int) -> list[int]:
    length = x.shape[from_front(axis, len(x.shape))]
    if isinstance(sizes, list):
        need(sizes and min(sizes) >= 0 and sum(sizes) == length)
        return sizes
    need(sizes > 0 or sizes == length)
    return [min(sizes, length - start) for start in range(0, length, sizes or 1)] or [0]


def chunk_sizes(x: Any, chunks: int, axis: int) -> list[int]:
    need(chunks > 0)
    length = x.shape[from_front(axis, len(x.shape))]
    return piece_sizes(x, -(-length // chunks), axis) if length else [0] * chunks


def narrow(x: Any, *, start: int, length: int, axis: int) -> Any:
    axis = from_front(axis, len(x.shape))
    first = start if start >= 0 else start + x.shape[axis]
    need(first >= 0 and 0 <= length <= x.shape[axis] - first)
    return x[(slice(None),) * axis + (slice(first, first + length),)]


def block(x: Any, *, begin: list[int], size: list[int]) -> Any:
    need(len(begin) == len(size) == x.ndim and min(begin, default=0) >= 0)
    for axis, (start, length) in enumerate(zip(begin, size, strict=True)):
        length = x.shape[axis] - start if length == -1 else length
        x = narrow(x, start=start, length=length, axis=axis)
    return x


def subscript(begin: Any, end: Any, strides: Any, **masks: int) -> tuple[Any, ...]:
    """A strided slice as Python spells it."""

    def entry(n: int, step: int) -> Any:
        marked = {name.removesuffix("_mask") for name, mask in masks.items() if mask >> n & 1}
        if "ellipsis" in marked:
            return ...
        if "new_axis" in marked:
            return None
        if "shrink_axis" in marked:
            need(step > 0)
            return begin[n]
        return slice(
            None if "begin" in marked else begin[n], None if "end" in marked else end[n], step
        )

    steps = [1] * len(begin) if strides is None else strides
    need(len(begin) == len(end) == len(steps))
    return tuple(entry(n, step) for n, step in enumerate(steps))


def need_view_inside(count: int, size: list[int], stride: list[int], storage_offset: int) -> None:
    need(len(size) == len(stride) and min([storage_offset, *size, *stride]) >= 0)
    last = storage_offset + sum((n - 1) * step for n, step in zip(size, stride, strict=True))
    need(0 in size or last < count)


def as_strided(xp: Any, x: Any, *, size: list[int], stride: list[int], storage_offset: int) -> Any:
    elements = xp.reshape(x, [-1])
    need_view_inside(elements.shape[0], size, stride, storage_offset)
    positions = storage_offset + np.tensordot(np.array(stride, int), np.indices(size), 1)
    return xp.take(elements, positions, axis=0)


def numpy_like(xp: Any) -> Bindings:
    def cut(x: Any, sizes: list[int], axis: int) -> Any:
        return xp.split(x, np.cumsum(sizes)[:-1], axis)

    return {
        "concat": lambda tensors, *, axis: xp.concatenate(tensors, axis),
        "stack": lambda tensors, *, axis: xp.stack(tensors, axis),
        "unstack": lambda x, *, axis: xp.unstack(x, axis=axis),
        "split": lambda x, *, sizes, axis: cut(x, piece_sizes(x, sizes, axis), axis),
        "chunk": composite(lambda x, *, chunks, axis: cut(x, chunk_sizes(x, chunks, axis), axis)),
        "narrow": narrow,
        "slice": block,
        "strided_slice": lambda x, **attrs: x[subscript(**attrs)],
    }
