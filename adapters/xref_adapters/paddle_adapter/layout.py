"""Paddle's routes for the operators that reshape, slice, pad and create tensors."""

from functools import partial
from typing import Any

import paddle
import paddle.nn.functional as F

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import from_front, listed, named_axes
from xref_adapters.common.layout import each_shift, fills, need_view_inside, piece_sizes, subscript
from xref_adapters.common.wrappers import own, renaming
from xref_adapters.paddle_adapter.dtypes import named

CHANNELS_LAST = {1: "NLC", 2: "NHWC", 3: "NDHWC"}


def _reshape(x: Any, *, shape: list[int]) -> Any:
    need(0 not in shape or not x.size)  # to Paddle a 0 copies the input's size
    return paddle.reshape(x, shape)


def _broadcast_to(x: Any, *, shape: list[int]) -> Any:
    need(-1 not in shape)
    return paddle.broadcast_to(x, shape)


def _squeeze(x: Any, *, axis: Any) -> Any:
    need(axis != [])
    need(all(x.shape[from_front(n, x.ndim)] == 1 for n in listed(axis) or ()))  # it skips others
    return paddle.squeeze(x, axis)


def _roll(x: Any, *, shift: Any, axis: Any) -> Any:
    shifts, axes = each_shift(shift, axis)
    need(axes)
    return paddle.roll(x, shifts, None if axis is None else axes)


def _repeat(x: Any, *, repeats: Any, axis: int | None) -> Any:
    if isinstance(repeats, list):
        repeats = repeats[0] if len(repeats) == 1 else paddle.to_tensor(repeats, "int64")
    return paddle.repeat_interleave(x, repeats, axis)


def _concat(tensors: list[Any], *, axis: int | None) -> Any:
    return paddle.concat([x.flatten() for x in tensors] if axis is None else tensors, axis or 0)


def _constant_pad(x: Any, *, paddings: list[list[int]], value: float) -> Any:
    need(
        len(paddings) == x.ndim > 0 and all(len(pair) == 2 and min(pair) >= 0 for pair in paddings)
    )
    return F.pad(x, [width for pair in paddings for width in pair], value=value)


def _pad(x: Any, *, pad: list[int], mode: str, value: float) -> Any:
    if mode == "constant":
        pairs = [pad[n : n + 2] for n in range(0, len(pad), 2)]
        return _constant_pad(
            x, paddings=[[0, 0]] * (x.ndim - len(pairs)) + pairs[::-1], value=value
        )
    need(3 <= x.ndim <= 5 and min(pad, default=0) >= 0 and value == 0)
    if len(pad) == 2 * (x.ndim - 1) and not any(pad[:2]):
        return F.pad(x, pad[2:], mode, data_format=CHANNELS_LAST[x.ndim - 2])
    need(len(pad) == 2 * (x.ndim - 2))
    return F.pad(x, pad, mode)


def _on_images(function: Compute, x: Any, **attrs: Any) -> Any:
    need(x.ndim == 4)
    return function(x, *attrs.values())


def _strided_slice_update(x: Any, values: Any, **attrs: Any) -> Any:
    result = x.clone()
    result[subscript(**attrs)] = values
    return result


def _as_strided(x: Any, *, size: list[int], stride: list[int], storage_offset: int) -> Any:
    need(storage_offset == 0)  # it counts bytes
    need_view_inside(int(x.size), size, stride, storage_offset)
    return paddle.as_strided(x, size, stride).contiguous()


def _arange(*, start: float, stop: float | None, step: float, dtype: str) -> Any:
    bounds = [start, stop, step]
    if "int" in dtype:
        need(all(bound is None or float(bound).is_integer() for bound in bounds))
        bounds = [bound if bound is None else int(bound) for bound in bounds]
    return paddle.arange(*bounds, named(dtype))


def _eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    need(k == 0)
    return paddle.eye(n_rows, n_cols, dtype=named(dtype))


def _linspace(*, start: float, stop: float, num: int, endpoint: bool, dtype: str) -> Any:
    need(endpoint)
    return paddle.linspace(start, stop, num, named(dtype))


BINDINGS: Bindings = {
    **fills(paddle, named),
    **own(paddle, "moveaxis matrix_transpose stack diagonal diag diagflat", asarray="clone"),
    **own(paddle, expand_dims="unsqueeze", unstack="unbind"),
    "broadcast_to": _broadcast_to,
    "reshape": _reshape,
    "flatten": lambda x, *, start_dim, end_dim: paddle.flatten(x, start_dim, end_dim),
    "squeeze": _squeeze,
    "permute_dims": lambda x, *, axes: paddle.transpose(x, axes),
    "flip": lambda x, *, axis: paddle.flip(x, named_axes(axis, x.ndim)),
    "roll": _roll,
    "rot90": lambda x, *, k, axes: paddle.rot90(x, k, [0, 1] if axes is None else axes),
    "tile": lambda x, *, repetitions: paddle.tile(x, repetitions),
    "repeat": _repeat,
    "concat": _concat,
    "split": lambda x, *, sizes, axis: paddle.split(x, piece_sizes(x, sizes, axis), axis),
    "narrow": lambda x, *, start, length, axis: paddle.narrow(x, axis, start, length),
    "strided_slice": lambda x, **attrs: x[subscript(**attrs)],
    "strided_slice_update": _strided_slice_update,
    "as_strided": _as_strided,
    "broadcast_arrays": paddle.broadcast_tensors,
    "arange": _arange,
    "tril": renaming(paddle.tril, k="diagonal"),
    "triu": renaming(paddle.triu, k="diagonal"),
    "diag_embed": renaming(paddle.diag_embed, axis1="dim1", axis2="dim2"),
    "pad": _pad,
    "constant_pad": _constant_pad,
    "pixel_shuffle": partial(_on_images, F.pixel_shuffle),
    "pixel_unshuffle": partial(_on_images, F.pixel_unshuffle),
    "channel_shuffle": partial(_on_images, F.channel_shuffle),
    "eye": _eye,
    "linspace": _linspace,
}
