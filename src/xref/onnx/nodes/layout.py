"""Shapes, copies and new tensors."""

from functools import partial
from math import prod

import numpy as np

from xref.base.arrays import Array
from xref.onnx.nodes.elementwise import dtype_numbered
from xref.onnx.steps import Result, Translations, only, run, several


def _reshape(x: Array, shape: Array, *, allowzero: int = 0) -> Result:
    # To ONNX a size of 0 copies the input's.
    sizes = [size if size or allowzero else x.shape[n] for n, size in enumerate(shape.tolist())]
    return run("reshape", x, shape=sizes)


def _squeeze(x: Array, axes: Array | None = None) -> Result:
    only(axes is None or axes.size, "ONNX leaves an empty list of axes open")
    return run("squeeze", x, axis=None if axes is None else axes.ravel().tolist())


def _unsqueeze(x: Array, axes: Array) -> Result:
    if axes.size == 1:
        return run("expand_dims", x, axis=axes.item())
    return run("reshape", x, shape=[*np.expand_dims(x, tuple(axes.tolist())).shape])


def _expand(x: Array, shape: Array) -> Result:
    return run("broadcast_to", x, shape=[*np.broadcast_shapes(x.shape, shape.ravel().tolist())])


def _split(
    x: Array, sizes: Array | None = None, *, axis: int = 0, num_outputs: int = 0
) -> list[Result]:
    if sizes is None:
        ends = np.arange(num_outputs + 1) * -(-x.shape[axis] // num_outputs)
        sizes = np.diff(np.minimum(ends, x.shape[axis]))
    return several(len(sizes), "split", x, sizes=sizes.tolist(), axis=axis)


def _slice(
    x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Result:
    entries = [[0, size, 1] for size in x.shape]
    for n, axis in enumerate(range(len(starts)) if axes is None else axes.tolist()):
        size, step = x.shape[axis], 1 if steps is None else int(steps[n])
        # Going backwards from before the first element, ONNX still takes that one.
        first, end = max(min(int(starts[n]), size), -size), max(min(int(ends[n]), size), -size - 1)
        entries[axis] = [first, end, max(min(step, size + 1), -size - 1)]
    begin, stop, strides = ([entry[n] for entry in entries] for n in range(3))
    return run("strided_slice", x, begin=begin, end=stop, strides=strides)


def _pad(
    x: Array,
    pads: Array,
    value: Array | None = None,
    axes: Array | None = None,
    *,
    mode: str = "constant",
) -> Result:
    widths = np.zeros((x.ndim, 2), int)
    widths[... if axes is None else axes] = pads.reshape(2, -1).T
    only((np.minimum(widths, 0).sum(axis=1) + x.shape >= 0).all(), "it cuts off more than there is")
    fill = value.item() + 0 if value is not None and value.size and mode == "constant" else 0
    mode = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    padded = widths[next(iter(np.flatnonzero(widths.any(axis=1))), x.ndim - 1) :]
    return run("pad", x, pad=padded[::-1].ravel().tolist(), mode=mode, value=fill)


def _trilu(x: Array, k: Array | None = None, *, upper: int = 1) -> Result:
    return run("triu" if upper else "tril", x, k=0 if k is None else k.item())


def _eye_like(x: Array, *, dtype: int = 0, k: int = 0) -> Result:
    name = dtype_numbered(dtype) if dtype else x.dtype.name
    return run("eye", n_rows=x.shape[0], n_cols=x.shape[1], k=k, dtype=name)


def _blocks(op: str, x: Array, *, blocksize: int, mode: str = "DCR") -> Result:
    return run(op, x, block_size=blocksize, mode=mode, data_format="NCHW")


def _constant_of_shape(shape: Array, *, value: Array | None = None) -> Result:
    value = np.zeros((), np.float32) if value is None else value
    fill = int(value.item()) if value.dtype == bool else value.item()
    return run("full", shape=shape.tolist(), fill_value=fill, dtype=value.dtype.name)


def _range(start: Array, stop: Array, step: Array, *, stash_type: int = 1) -> Result:
    ends = {"start": start.item(), "stop": stop.item()}
    return run("arange", **ends, step=step.item(), dtype=start.dtype.name)


def _identity(x: Array) -> Array:
    only(isinstance(x, np.ndarray), "its input is no tensor")
    return x


NODES: Translations = {
    "Concat": lambda *tensors, axis: run("concat", [*tensors], axis=axis),
    "ConstantOfShape": _constant_of_shape,
    "DepthToSpace": partial(_blocks, "depth_to_space"),
    "Expand": _expand,
    "EyeLike": _eye_like,
    "Flatten": lambda x, axis=1: run(
        "reshape", x, shape=[prod(x.shape[:axis]), prod(x.shape[axis:])]
    ),
    "Identity": _identity,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "ReverseSequence": lambda x, lengths, batch_axis=1, time_axis=0: run(
        "reverse_sequence", x, lengths, seq_axis=time_axis, batch_axis=batch_axis
    ),
    "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Size": lambda x: np.array(x.size, np.int64),
    "Slice": _slice,
    "SpaceToDepth": partial(_blocks, "space_to_depth"),
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": lambda x, repeats: run("tile", x, repetitions=repeats.tolist()),
    "Transpose": lambda x, perm=None: run("permute_dims", x, axes=perm or [*range(x.ndim)][::-1]),
    "Trilu": _trilu,
    "Unsqueeze": _unsqueeze,
}
