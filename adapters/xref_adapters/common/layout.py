"""Shared routes for the operators that reshape, slice, pad and create tensors."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.attributes import axes as as_tuple
from xref_adapters.common.attributes import from_front


def permuted(xp: Any, x: Any, order: Sequence[int]) -> Any:
    # PyTorch's transpose exchanges two axes.
    return (xp.permute if hasattr(xp, "permute") else xp.transpose)(x, tuple(order))


def each_shift(shift: Any, axis: Any) -> tuple[list[int], list[int]]:
    axes = axis if isinstance(axis, list) else [axis or 0]
    return shift if isinstance(shift, list) else [shift] * len(axes), axes


def flattened_shape(x: Any, start_dim: int, end_dim: int) -> list[int]:
    shape = list(x.shape) or [1]
    first, last = from_front(start_dim, len(shape)), from_front(end_dim, len(shape))
    need(first <= last)
    return [*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]]


def reverse_sequence(xp: Any, x: Any, lengths: Any, *, seq_axis: int, batch_axis: int) -> Any:
    axes = from_front(batch_axis, x.ndim), from_front(seq_axis, x.ndim)
    batch, size = (x.shape[axis] for axis in axes)
    ends = np.asarray(lengths).astype(np.int64)
    need(ends.shape == (batch,) and ((ends >= 0) & (ends <= size)).all())
    steps, ends = np.arange(size), ends[:, None]
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    reversed_ = xp.moveaxis(x, axes, (0, 1))[np.arange(batch)[:, None], sources]
    return xp.moveaxis(reversed_, (0, 1), axes)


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


_NUMPY_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def torch_style(widen: Compute, x: Any, *, pad: list[int], mode: str, value: float) -> Any:
    """PyTorch's pad through `widen(x, widths, mode, value)`, which takes no negative width."""
    rank = len(x.shape)
    need(len(pad) % 2 == 0 and len(pad) <= 2 * rank and (mode == "constant" or value == 0))
    widths = np.array(pad + [0] * (2 * rank - len(pad)), int).reshape(rank, 2)[::-1]
    added, removed = np.maximum(widths, 0).tolist(), np.maximum(-widths, 0).tolist()
    need(all(sum(pair) <= size for pair, size in zip(removed, x.shape, strict=True)))

    def cut(tensor: Any) -> Any:
        kept = tuple(slice(before, -after or None) for before, after in removed)
        return tensor[kept] if np.any(removed) else tensor

    if mode == "circular":
        return widen(cut(x), added, mode, value)
    return cut(widen(x, added, mode, value))


def by_index(take: Compute, x: Any, widths: list[list[int]], mode: str) -> Any:
    """Padding in one of NumPy's copying modes, through `take(x, indices, axis)`."""
    need(len(widths) == len(x.shape) and all(len(pair) == 2 for pair in widths))
    for axis, (size, pair) in enumerate(zip(x.shape, widths, strict=True)):
        if any(pair):
            most = {"reflect": size - 1, "edge": max(pair) * size}.get(mode, size)
            need(min(pair) >= 0 and max(pair) <= most)
            numpy_mode: Any = mode
            x = take(x, np.pad(np.arange(size), pair, numpy_mode), axis)
    return x


def copied_edges(take: Compute, x: Any, widths: list[list[int]], mode: str, value: float) -> Any:
    """A `widen` for `torch_style`, in any mode but the constant one."""
    need(mode != "constant")
    return by_index(take, x, widths, _NUMPY_MODES[mode])


# n batch, c channel, h and w a block, i and j a place inside it.
_DEEP = {"DCR": "ijc", "CRD": "cij"}
_SPATIAL = {"NCHW": ["n", "c", "hi", "wj"], "NHWC": ["n", "hi", "wj", "c"]}


def _regrouped(xp: Any, x: Any, old: list[str], new: list[str], block: int) -> Any:
    """A rearrangement of blocks as a reshape, a transposition and another reshape."""
    need(len(x.shape) == len(old) and block >= 1)
    sizes = {"i": block, "j": block}
    for group, size in zip(old, x.shape, strict=True):
        outer = group.strip("ij")
        sizes[outer], rest = divmod(size, block ** (len(group) - 1))
        need(rest == 0)
    before = "".join(old)
    parts = xp.reshape(x, [sizes[name] for name in before])
    parts = permuted(xp, parts, [before.index(name) for name in "".join(new)])
    return xp.reshape(parts, [math.prod(sizes[name] for name in group) for group in new])


def _deep(mode: str, data_format: str) -> list[str]:
    return [_DEEP[mode] if axis == "C" else axis.lower() for axis in data_format]


def depth_to_space(xp: Any, x: Any, *, block_size: int, mode: str, data_format: str) -> Any:
    return _regrouped(xp, x, _deep(mode, data_format), _SPATIAL[data_format], block_size)


def space_to_depth(xp: Any, x: Any, *, block_size: int, mode: str, data_format: str) -> Any:
    return _regrouped(xp, x, _SPATIAL[data_format], _deep(mode, data_format), block_size)


def _on_images(rearrange: Any, xp: Any, x: Any, **factor: int) -> Any:
    need(len(x.shape) >= 3)
    *batch, channels, height, width = x.shape
    images = xp.reshape(x, [math.prod(batch), channels, height, width])
    (block_size,) = factor.values()
    result = rearrange(xp, images, block_size=block_size, mode="CRD", data_format="NCHW")
    return xp.reshape(result, [*batch, *result.shape[1:]])


def _channel_shuffle(xp: Any, x: Any, *, groups: int) -> Any:
    need(len(x.shape) >= 3 and groups > 0 and x.shape[1] % groups == 0)
    batch, channels, *rest = x.shape
    grouped = xp.reshape(x, [batch, groups, channels // groups, math.prod(rest)])
    return xp.reshape(permuted(xp, grouped, [0, 2, 1, 3]), list(x.shape))


def _need_blocks(x: Any, block_shape: list[int], margins: list[list[int]]) -> None:
    need(len(x.shape) > len(block_shape) == len(margins) and min(block_shape, default=1) >= 1)
    need(all(len(pair) == 2 and min(pair) >= 0 for pair in margins))


def _space_to_batch(
    xp: Any, pad: Any, x: Any, *, block_shape: list[int], paddings: list[list[int]]
) -> Any:
    _need_blocks(x, block_shape, paddings)
    count = len(block_shape)
    x = pad(x, [[0, 0], *paddings] + [[0, 0]] * (len(x.shape) - count - 1))
    batch, spatial, rest = x.shape[0], x.shape[1 : count + 1], x.shape[count + 1 :]
    pairs = [(size // block, block) for size, block in zip(spatial, block_shape, strict=True)]
    parts = xp.reshape(x, [batch, *(size for pair in pairs for size in pair), math.prod(rest)])
    parts = permuted(xp, parts, [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)])
    return xp.reshape(parts, [batch * math.prod(block_shape), *(n for n, _ in pairs), *rest])


def _batch_to_space(xp: Any, x: Any, *, block_shape: list[int], crops: list[list[int]]) -> Any:
    _need_blocks(x, block_shape, crops)
    count = len(block_shape)
    batch = x.shape[0] // math.prod(block_shape)
    spatial, rest = x.shape[1 : count + 1], x.shape[count + 1 :]
    parts = xp.reshape(x, [*block_shape, batch, *spatial, math.prod(rest)])
    order = [count, *(axis for n in range(count) for axis in (count + 1 + n, n)), 2 * count + 1]
    sizes = [size * block for size, block in zip(spatial, block_shape, strict=True)]
    x = xp.reshape(permuted(xp, parts, order), [batch, *sizes, *rest])
    for axis, (before, after) in enumerate(crops, 1):
        x = narrow(x, start=before, length=x.shape[axis] - before - after, axis=axis)
    return x


def block_composites(xp: Any, pad: Any) -> dict[str, Route]:
    """`pad(x, widths)` adds zeros, as NumPy's does."""
    return {
        "depth_to_space": composite(partial(depth_to_space, xp)),
        "space_to_depth": composite(partial(space_to_depth, xp)),
        "pixel_shuffle": composite(partial(_on_images, depth_to_space, xp)),
        "pixel_unshuffle": composite(partial(_on_images, space_to_depth, xp)),
        "channel_shuffle": composite(partial(_channel_shuffle, xp)),
        "space_to_batch_nd": composite(partial(_space_to_batch, xp, pad)),
        "batch_to_space_nd": composite(partial(_batch_to_space, xp)),
    }


def _band_part(xp: Any, x: Any, *, num_lower: int, num_upper: int) -> Any:
    need(x.ndim >= 2)
    x = x if num_lower < 0 else xp.triu(x, -num_lower)
    return x if num_upper < 0 else xp.tril(x, num_upper)


def _tensor_diag(xp: Any, x: Any) -> Any:
    need(x.ndim >= 1)
    return xp.diagflat(x).reshape(tuple(x.shape) * 2)


def _tensor_diag_part(xp: Any, x: Any) -> Any:
    half = tuple(x.shape[: x.ndim // 2])
    need(half and tuple(x.shape) == half * 2)
    return xp.diagonal(x.reshape(math.prod(half), math.prod(half))).reshape(half)


def diagonal_composites(xp: Any) -> Bindings:
    return {
        "matrix_band_part": composite(lambda x, **counts: _band_part(xp, x, **counts)),
        "tensor_diag": composite(lambda x: _tensor_diag(xp, x)),
        "tensor_diag_part": composite(lambda x: _tensor_diag_part(xp, x)),
    }


def span(start: float, stop: float | None) -> tuple[float, float]:
    return (0, start) if stop is None else (start, stop)


def fills(xp: Any, dtype_named: Callable[[str], Any]) -> Bindings:
    def named(dtype: str | None) -> Any:
        return dtype and dtype_named(dtype)

    def arange(*, start: float, stop: float | None, step: float, dtype: str) -> Any:
        need(step != 0)  # NumPy's refusal is a bare ZeroDivisionError, like a route's own mistake
        return xp.arange(*span(start, stop), step, dtype=named(dtype))

    return {
        "zeros": lambda *, shape, dtype: xp.zeros(shape, dtype=named(dtype)),
        "ones": lambda *, shape, dtype: xp.ones(shape, dtype=named(dtype)),
        "full": lambda *, shape, fill_value, dtype: xp.full(shape, fill_value, dtype=named(dtype)),
        "zeros_like": lambda x, *, dtype: xp.zeros_like(x, dtype=named(dtype)),
        "ones_like": lambda x, *, dtype: xp.ones_like(x, dtype=named(dtype)),
        "full_like": lambda x, *, fill_value, dtype: xp.full_like(
            x, fill_value, dtype=named(dtype)
        ),
        "meshgrid": lambda vectors, *, indexing: xp.meshgrid(*vectors, indexing=indexing),
        "arange": arange,
    }


def numpy_like(xp: Any, dtype_named: Callable[[str], Any], assigned: Compute) -> Bindings:
    """`assigned(x, subscript, values)` is a copy of x with these elements replaced."""

    def cut(x: Any, sizes: list[int], axis: int) -> Any:
        return xp.split(x, np.cumsum(sizes)[:-1], axis)

    def pairs(widths: list[list[int]]) -> Any:
        need(all(len(pair) == 2 for pair in widths))
        return np.array(widths, int).reshape(-1, 2)

    def widen(x: Any, widths: list[list[int]], mode: str, value: float) -> Any:
        if mode == "constant":
            return xp.pad(x, pairs(widths), constant_values=value)
        return xp.pad(x, pairs(widths), _NUMPY_MODES[mode])

    def set_diag(x: Any, diagonal: Any, *, k: int) -> Any:
        need(x.ndim >= 2 and x.dtype == diagonal.dtype)
        rows, columns = np.nonzero(np.eye(x.shape[-2], x.shape[-1], k))
        need(diagonal.shape == (*x.shape[:-2], len(rows)))
        return assigned(x, (..., rows, columns), diagonal)

    def diag_embed(x: Any, *, offset: int, axis1: int, axis2: int) -> Any:
        need(x.ndim >= 1 and (axis1 - axis2) % (x.ndim + 1))
        size = x.shape[-1] + abs(offset)
        matrices = set_diag(xp.zeros((*x.shape[:-1], size, size), x.dtype), x, k=offset)
        return xp.moveaxis(matrices, (-2, -1), (axis1, axis2))

    return {
        "asarray": lambda x: xp.asarray(x, copy=True),
        "broadcast_to": lambda x, *, shape: xp.broadcast_to(x, shape),
        "broadcast_arrays": lambda tensors: xp.broadcast_arrays(*tensors),
        "reshape": lambda x, *, shape: xp.reshape(x, shape),
        "flatten": lambda x, **ends: xp.reshape(x, flattened_shape(x, **ends)),
        "expand_dims": lambda x, *, axis: xp.expand_dims(x, axis),
        "squeeze": lambda x, *, axis: xp.squeeze(x, as_tuple(axis)),
        "permute_dims": lambda x, *, axes: xp.transpose(x, axes),
        "moveaxis": lambda x, *, source, destination: xp.moveaxis(x, source, destination),
        "swapaxes": lambda x, *, axis1, axis2: xp.swapaxes(x, axis1, axis2),
        "matrix_transpose": lambda x: xp.matrix_transpose(x),
        "flip": lambda x, *, axis: xp.flip(x, as_tuple(axis)),
        "roll": lambda x, *, shift, axis: xp.roll(x, as_tuple(shift), as_tuple(axis)),
        "rot90": lambda x, *, k, axes: xp.rot90(x, k, (0, 1) if axes is None else tuple(axes)),
        "tile": lambda x, *, repetitions: xp.tile(x, tuple(repetitions)),
        "repeat": lambda x, *, repeats, axis: xp.repeat(x, np.asarray(repeats, int), axis),
        "reverse_sequence": composite(lambda *given, **axes: reverse_sequence(xp, *given, **axes)),
        "concat": lambda tensors, *, axis: xp.concatenate(tensors, axis),
        "stack": lambda tensors, *, axis: xp.stack(tensors, axis),
        "unstack": lambda x, *, axis: xp.unstack(x, axis=axis),
        "split": lambda x, *, sizes, axis: cut(x, piece_sizes(x, sizes, axis), axis),
        "chunk": composite(lambda x, *, chunks, axis: cut(x, chunk_sizes(x, chunks, axis), axis)),
        "narrow": narrow,
        "slice": block,
        "strided_slice": lambda x, **attrs: x[subscript(**attrs)],
        "strided_slice_update": lambda x, new, **attrs: assigned(x, subscript(**attrs), new),
        "pad": lambda x, **attrs: torch_style(widen, x, **attrs),
        "constant_pad": lambda x, *, paddings, value: widen(x, paddings, "constant", value),
        "mirror_pad": lambda x, *, paddings, mode: xp.pad(x, pairs(paddings), mode.lower()),
        **block_composites(xp, xp.pad),
        **diagonal_composites(xp),
        "diagonal": lambda x, **attrs: xp.diagonal(x, **attrs),
        "tril": lambda x, *, k: xp.tril(x, k),
        "triu": lambda x, *, k: xp.triu(x, k),
        "diag": lambda x, *, offset: xp.diag(x, offset),
        "diagflat": lambda x, *, offset: xp.diagflat(x, offset),
        "diag_embed": composite(diag_embed),
        "matrix_set_diag": composite(set_diag),
        **fills(xp, dtype_named),
        "eye": lambda *, n_rows, n_cols, k, dtype: xp.eye(n_rows, n_cols, k, dtype_named(dtype)),
        "linspace": lambda *, dtype, **points: xp.linspace(**points, dtype=dtype_named(dtype)),
    }
