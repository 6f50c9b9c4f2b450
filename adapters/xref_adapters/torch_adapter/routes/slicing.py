from typing import Any

import numpy as np
import torch

from xref.adapter import Bindings, composite, need
from xref_adapters.common.slicing import block, subscript


def _concat(tensors: list[Any], *, axis: int | None) -> Any:
    need(axis is not None)
    return torch.cat(tensors, axis)


def _flat_concat(tensors: list[Any], *, axis: int | None) -> Any:
    need(axis is None)
    return torch.cat([x.flatten() for x in tensors])


def _strided_slice(x: Any, **attrs: Any) -> Any:
    entries = subscript(**attrs)
    need(not any(isinstance(entry, slice) and entry.step < 0 for entry in entries))
    return x[entries]


def _backward_slice(x: Any, **attrs: Any) -> Any:
    positions = np.arange(x.numel()).reshape(x.shape)[subscript(**attrs)]
    return x.flatten()[torch.from_numpy(np.array(positions))]


BINDINGS: Bindings = {
    "concat": [_concat, composite(_flat_concat, "its cat needs an axis")],
    "stack": lambda tensors, *, axis: torch.stack(tensors, axis),
    "unstack": lambda x, *, axis: torch.unbind(x, axis),
    "split": lambda x, *, sizes, axis: torch.split(x, sizes, axis),
    "chunk": lambda x, *, chunks, axis: torch.chunk(x, chunks, axis),
    "narrow": lambda x, *, start, length, axis: torch.narrow(x, axis, start, length),
    "slice": block,
    "strided_slice": [_strided_slice, composite(_backward_slice, "its slices cannot step back")],
    "as_strided": lambda x, **view: torch.as_strided(x.contiguous(), **view),
}
