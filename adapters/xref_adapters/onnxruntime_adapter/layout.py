"""ONNX Runtime's routes for the operators that reshape, slice, pad and create tensors."""

from typing import Any

import numpy as np
from onnx import numpy_helper

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import from_front, listed, named_axes
from xref_adapters.common.layout import chunk_sizes, flattened_shape, piece_sizes, span
from xref_adapters.common.nn.windows import in_layout
from xref_adapters.common.wrappers import only_with
from xref_adapters.onnxruntime_adapter import session
from xref_adapters.onnxruntime_adapter.session import ints, like, moveaxis, node, reshape, run

_BEFORE_THE_START = -(2**63)
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _broadcast_to(x: Any, *, shape: list[int]) -> Any:
    result = run("Expand", x, ints(shape))
    need(list(result.shape) == shape)  # Expand broadcasts both ways
    return result


def _squeeze(x: Any, *, axis: Any) -> Any:
    need(axis != [])
    return run("Squeeze", x, ints(listed(axis)))


def _permute_dims(x: Any, *, axes: list[int]) -> Any:
    need(axes or not x.ndim)
    return run("Transpose", x, perm=[from_front(axis, x.ndim) for axis in axes] or None)


def _swapaxes(x: Any, *, axis1: int, axis2: int) -> Any:
    order, first, second = list(range(x.ndim)), from_front(axis1, x.ndim), from_front(axis2, x.ndim)
    order[first], order[second] = second, first
    return run("Transpose", x, perm=order)


def _flip(x: Any, *, axis: Any) -> Any:
    axes = named_axes(axis, x.ndim)
    need(axes)
    backwards = ints([-1] * len(axes))
    return run("Slice", x, backwards, ints([_BEFORE_THE_START] * len(axes)), ints(axes), backwards)


def _tile(x: Any, *, repetitions: list[int]) -> Any:
    extra = len(repetitions) - x.ndim
    return run("Tile", reshape(x, [1] * extra + list(x.shape)), ints([1] * -extra + repetitions))


def _reverse_sequence(x: Any, lengths: Any, *, seq_axis: int, batch_axis: int) -> Any:
    time, batch = from_front(seq_axis, x.ndim), from_front(batch_axis, x.ndim)
    need(max(time, batch) < 2)
    return run(
        "ReverseSequence", x, session.cast(lengths, "int64"), time_axis=time, batch_axis=batch
    )


def _concat(tensors: list[Any], *, axis: int | None) -> Any:
    parts = [reshape(x, [x.size]) for x in tensors] if axis is None else tensors
    return run("Concat", *parts, axis=axis or 0)


def _cut(x: Any, sizes: list[int], axis: int) -> Any:
    return run("Split", x, ints(sizes), axis=axis, outputs=len(sizes))


def _slice(x: Any, *, begin: list[int], size: list[int]) -> Any:
    need(len(begin) == len(size) == x.ndim > 0)
    ends = [
        n if count == -1 else b + count for b, count, n in zip(begin, size, x.shape, strict=True)
    ]
    need(all(0 <= b <= e <= n for b, e, n in zip(begin, ends, x.shape, strict=True)))  # it clamps
    return run("Slice", x, ints(begin), ints(ends))


def _narrow(x: Any, *, start: int, length: int, axis: int) -> Any:
    axis, begin, size = from_front(axis, x.ndim), [0] * x.ndim, list(x.shape)
    need(length >= 0)
    begin[axis], size[axis] = start if start >= 0 else start + size[axis], length
    return _slice(x, begin=begin, size=size)


def _padded(x: Any, pairs: list[list[int]], mode: str, value: float = 0) -> Any:
    need(len(pairs) == x.ndim and all(len(pair) == 2 for pair in pairs))
    need(mode == "constant" or value == 0)
    if mode == "wrap":  # ONNX gives more than one turn a meaning
        need(all(max(pair) <= size for pair, size in zip(pairs, x.shape, strict=True)))
    return run("Pad", x, ints(pairs).T.ravel(), like(x, value), mode=mode)


def _pad(x: Any, *, pad: list[int], mode: str, value: float) -> Any:
    # It crops before it copies, which for these modes is another operator.
    need(mode in ("constant", "circular") or min(pad, default=0) >= 0)
    pairs = [pad[n : n + 2] for n in range(0, len(pad), 2)]
    return _padded(x, [[0, 0]] * (x.ndim - len(pairs)) + pairs[::-1], _PAD_MODES[mode], value)


def _widened(x: Any, *, paddings: list[list[int]], mode: str = "CONSTANT", value: float = 0) -> Any:
    need(mode != "SYMMETRIC" and all(width >= 0 for pair in paddings for width in pair))
    return _padded(x, paddings, mode.lower(), value)


def _on_images(compute: Compute) -> Compute:
    def route(x: Any, **attrs: Any) -> Any:
        need(x.ndim == 4)
        return in_layout(session, 2, compute)(x, **attrs)

    return route


def _pixel_shuffle(x: Any, *, upscale_factor: int) -> Any:
    need(x.ndim == 4)
    return run("DepthToSpace", x, blocksize=upscale_factor, mode="CRD")


def _full(shape: Any, value: float, dtype: Any) -> Any:
    element = numpy_helper.from_array(like(np.empty(0, dtype), value).reshape(1))
    return run("ConstantOfShape", ints(shape), value=element)


def _eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    return run("EyeLike", _full([n_rows, n_rows if n_cols is None else n_cols], 0, dtype), k=k)


def _arange(*, start: float, stop: float | None, step: float, dtype: str) -> Any:
    given = (*span(start, stop), step)
    limits = [like(np.empty(0, dtype), value) for value in given]
    need([limit.item() for limit in limits] == list(given))  # it takes them in the result's dtype
    return run("Range", *limits)


BINDINGS: Bindings = {
    "asarray": node("Identity"),
    "broadcast_to": _broadcast_to,
    "reshape": reshape,
    "flatten": lambda x, **ends: reshape(x, flattened_shape(x, **ends)),
    "expand_dims": lambda x, *, axis: run("Unsqueeze", x, ints([axis])),
    "squeeze": _squeeze,
    "permute_dims": _permute_dims,
    "moveaxis": moveaxis,
    "swapaxes": _swapaxes,
    "matrix_transpose": lambda x: _swapaxes(x, axis1=-2, axis2=-1),
    "flip": _flip,
    "tile": _tile,
    "reverse_sequence": _reverse_sequence,
    "concat": _concat,
    "split": lambda x, *, sizes, axis: _cut(x, piece_sizes(x, sizes, axis), axis),
    "chunk": lambda x, *, chunks, axis: _cut(x, chunk_sizes(x, chunks, axis), axis),
    "narrow": _narrow,
    "slice": _slice,
    "pad": _pad,
    "constant_pad": _widened,
    "mirror_pad": _widened,
    "depth_to_space": _on_images(node("DepthToSpace", block_size="blocksize")),
    "space_to_depth": _on_images(
        only_with(node("SpaceToDepth", block_size="blocksize"), mode="DCR")
    ),
    "pixel_shuffle": _pixel_shuffle,
    "tril": lambda x, *, k: run("Trilu", x, ints(k), upper=0),
    "triu": lambda x, *, k: run("Trilu", x, ints(k), upper=1),
    "zeros": lambda *, shape, dtype: _full(shape, 0, dtype),
    "ones": lambda *, shape, dtype: _full(shape, 1, dtype),
    "full": lambda *, shape, fill_value, dtype: _full(shape, fill_value, dtype),
    "eye": _eye,
    "arange": _arange,
}
