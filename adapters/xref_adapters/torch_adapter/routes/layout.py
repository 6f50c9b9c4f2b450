from typing import Any

import torch

from xref.adapter import Bindings, composite, need
from xref_adapters.common.attributes import axes as as_tuple
from xref_adapters.common.layout import each_shift, named_axes, reverse_sequence


def _squeeze(x: Any, *, axis: Any) -> Any:
    return torch.squeeze(x) if axis is None else torch.squeeze(x, as_tuple(axis))


def _moveaxis(x: Any, *, source: Any, destination: Any) -> Any:
    return torch.movedim(x, named_axes(source, x.ndim), named_axes(destination, x.ndim))


def _roll(x: Any, *, shift: Any, axis: Any) -> Any:
    shifts, axes = each_shift(shift, axis)
    need(axes)  # to PyTorch no axes means the flattened tensor
    return torch.roll(x, shifts) if axis is None else torch.roll(x, shifts, axes)


def _repeat(x: Any, *, repeats: Any, axis: int | None) -> Any:
    counts = torch.tensor(repeats, dtype=torch.int64) if isinstance(repeats, list) else repeats
    return torch.repeat_interleave(x, counts, axis)


def _reverse_sequence(x: Any, lengths: Any, **axes: int) -> Any:
    return reverse_sequence(torch, x, lengths.cpu(), **axes)  # NumPy reads the lengths


BINDINGS: Bindings = {
    "asarray": torch.clone,
    "broadcast_to": lambda x, *, shape: torch.broadcast_to(x, shape),
    "broadcast_arrays": lambda tensors: torch.broadcast_tensors(*tensors),
    "reshape": lambda x, *, shape: torch.reshape(x, shape),
    "flatten": torch.flatten,
    "expand_dims": lambda x, *, axis: torch.unsqueeze(x, axis),
    "squeeze": _squeeze,
    "permute_dims": lambda x, *, axes: torch.permute(x, axes),
    "moveaxis": _moveaxis,
    "swapaxes": lambda x, *, axis1, axis2: torch.swapaxes(x, axis1, axis2),
    "matrix_transpose": lambda x: x.mT,
    "flip": lambda x, *, axis: torch.flip(x, named_axes(axis, x.ndim)),
    "roll": _roll,
    "rot90": lambda x, *, k, axes: torch.rot90(x, k, [0, 1] if axes is None else axes),
    "tile": lambda x, *, repetitions: torch.tile(x, repetitions),
    "repeat": _repeat,
    "reverse_sequence": composite(_reverse_sequence),
}
