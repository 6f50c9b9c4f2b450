"""PyTorch's routes for the operators that reshape, slice, pad and create tensors."""

from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from xref.adapter import Bindings, composite, need
from xref_adapters.common import layout as shared
from xref_adapters.common.attributes import axes as as_tuple
from xref_adapters.common.attributes import named_axes
from xref_adapters.common.wrappers import native_if, own
from xref_adapters.torch_adapter.casting import dtype_named


def _squeeze(x: Any, *, axis: Any) -> Any:
    return torch.squeeze(x) if axis is None else torch.squeeze(x, as_tuple(axis))


def _moveaxis(x: Any, *, source: Any, destination: Any) -> Any:
    return torch.movedim(x, named_axes(source, x.ndim), named_axes(destination, x.ndim))


def _roll(x: Any, *, shift: Any, axis: Any) -> Any:
    shifts, axes = shared.each_shift(shift, axis)
    need(axes)  # to PyTorch no axes means the flattened tensor
    return torch.roll(x, shifts) if axis is None else torch.roll(x, shifts, axes)


def _repeat(x: Any, *, repeats: Any, axis: int | None) -> Any:
    counts = torch.tensor(repeats, dtype=torch.int64) if isinstance(repeats, list) else repeats
    return torch.repeat_interleave(x, counts, axis)


def _reverse_sequence(x: Any, lengths: Any, **axes: int) -> Any:
    return shared.reverse_sequence(torch, x, lengths.cpu(), **axes)  # NumPy reads the lengths


def _concat(tensors: list[Any], *, axis: int | None) -> Any:
    return torch.cat([x.flatten() for x in tensors]) if axis is None else torch.cat(tensors, axis)


def _forward_subscript(**attrs: Any) -> Any:
    entries = shared.subscript(**attrs)
    need(not any(isinstance(entry, slice) and entry.step < 0 for entry in entries))
    return entries


def _strided_slice(x: Any, **attrs: Any) -> Any:
    return x[_forward_subscript(**attrs)]


def _strided_slice_update(x: Any, values: Any, **attrs: Any) -> Any:
    result = x.clone()
    result[_forward_subscript(**attrs)] = values
    return result


def _backward_slice(x: Any, **attrs: Any) -> Any:
    positions = np.arange(x.numel()).reshape(x.shape)[shared.subscript(**attrs)]
    return x.flatten()[torch.from_numpy(np.array(positions))]


_FEW_FORMS = "its own padding copies only on the last axes of some ranks"


def _take(x: Any, indices: Any, axis: int) -> Any:
    return torch.index_select(x, axis, torch.as_tensor(indices, device=x.device))


def _constant_pad(x: Any, paddings: list[list[int]], value: float = 0) -> Any:
    need(len(paddings) == x.ndim and all(len(pair) == 2 and min(pair) >= 0 for pair in paddings))
    # functional.pad passes its value through a double, which rounds a large integer.
    return torch.constant_pad_nd(x, [width for pair in paddings[::-1] for width in pair], value)


def _eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    need(k == 0)
    return torch.eye(n_rows, n_rows if n_cols is None else n_cols, dtype=dtype_named(dtype))


def _shifted_eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    columns = torch.arange(n_rows if n_cols is None else n_cols)
    return (columns - torch.arange(n_rows)[:, None] == k).to(dtype_named(dtype))


def _linspace(*, start: float, stop: float, num: int, endpoint: bool, dtype: str) -> Any:
    need(endpoint)
    return torch.linspace(start, stop, num, dtype=dtype_named(dtype))


def _without_endpoint(*, num: int, endpoint: bool, **attrs: Any) -> Any:
    need(not endpoint and num >= 0)
    return _linspace(num=num + 1, endpoint=True, **attrs)[:-1]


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
    "concat": native_if(lambda _, *, axis: axis is not None, _concat, "its cat needs an axis"),
    "stack": lambda tensors, *, axis: torch.stack(tensors, axis),
    "unstack": lambda x, *, axis: torch.unbind(x, axis),
    "split": lambda x, *, sizes, axis: torch.split(x, sizes, axis),
    "chunk": lambda x, *, chunks, axis: torch.chunk(x, chunks, axis),
    "narrow": lambda x, *, start, length, axis: torch.narrow(x, axis, start, length),
    "slice": shared.block,
    "strided_slice": [_strided_slice, composite(_backward_slice, "its slices cannot step back")],
    "strided_slice_update": _strided_slice_update,
    "as_strided": lambda x, **view: torch.as_strided(x.contiguous(), **view),
    "pad": [
        F.pad,
        composite(partial(shared.torch_style, partial(shared.copied_edges, _take)), _FEW_FORMS),
    ],
    "constant_pad": _constant_pad,
    "mirror_pad": composite(
        lambda x, *, paddings, mode: shared.by_index(_take, x, paddings, mode.lower())
    ),
    **shared.block_composites(torch, _constant_pad),
    **own(torch, "pixel_shuffle pixel_unshuffle channel_shuffle"),
    **shared.diagonal_composites(torch),
    "diagonal": lambda x, *, offset, axis1, axis2: torch.diagonal(x, offset, axis1, axis2),
    "tril": lambda x, *, k: torch.tril(x, k),
    "triu": lambda x, *, k: torch.triu(x, k),
    "diag": lambda x, *, offset: torch.diag(x, offset),
    "diagflat": lambda x, *, offset: torch.diagflat(x, offset),
    "diag_embed": lambda x, *, offset, axis1, axis2: torch.diag_embed(x, offset, axis1, axis2),
    "matrix_set_diag": lambda x, diagonal, *, k: torch.diagonal_scatter(x, diagonal, k, -2, -1),
    **shared.fills(torch, dtype_named),
    "eye": [_eye, composite(_shifted_eye, "its eye has only the main diagonal")],
    "linspace": [_linspace, composite(_without_endpoint, "its linspace includes the endpoint")],
}
