"""MindSpore's routes for the operators that reshape, slice, pad and create tensors."""

from typing import Any

from mindspore import ops

from xref.adapter import Bindings, need
from xref_adapters.common.attributes import axes as as_tuple
from xref_adapters.common.attributes import named_axes
from xref_adapters.common.layout import piece_sizes
from xref_adapters.common.wrappers import own, renaming
from xref_adapters.mindspore_adapter.arguments import named


def _broadcast_to(x: Any, *, shape: list[int]) -> Any:
    need(-1 not in shape)
    return ops.broadcast_to(x, tuple(shape))


def _squeeze(x: Any, *, axis: Any) -> Any:
    need(axis != [])
    return ops.squeeze(x, as_tuple(axis))


def _concat(tensors: list[Any], *, axis: int | None) -> Any:
    return ops.cat([x.reshape(x.size) for x in tensors] if axis is None else tensors, axis or 0)


def _pad(x: Any, *, pad: list[int], mode: str, value: float) -> Any:
    need(mode == "constant" or value == 0)
    return ops.pad(x, pad, mode, value if mode == "constant" else None)


def _eye(*, n_rows: int, n_cols: int | None, k: int, dtype: str) -> Any:
    need(k == 0)
    return ops.eye(n_rows, n_cols, named(dtype))


BINDINGS: Bindings = {
    **own(ops, "expand_dims stack unstack chunk diagflat"),
    **own(ops, "pixel_shuffle pixel_unshuffle channel_shuffle", tensor_diag="diag"),
    "broadcast_to": _broadcast_to,
    "reshape": lambda x, *, shape: ops.reshape(x, tuple(shape)),
    "flatten": ops.flatten,
    "squeeze": _squeeze,
    "permute_dims": lambda x, *, axes: ops.transpose(x, tuple(axes)),
    "moveaxis": lambda x, *, source, destination: ops.moveaxis(x, source, destination),
    "swapaxes": lambda x, *, axis1, axis2: ops.swapaxes(x, axis1, axis2),
    "flip": lambda x, *, axis: ops.flip(x, tuple(named_axes(axis, x.ndim))),
    "rot90": lambda x, *, k, axes: ops.rot90(x, k, [0, 1] if axes is None else axes),
    "tile": lambda x, *, repetitions: ops.tile(x, tuple(repetitions)),
    "reverse_sequence": lambda x, lengths, *, seq_axis, batch_axis: ops.reverse_sequence(
        x, lengths, seq_axis, batch_axis
    ),
    "concat": _concat,
    "split": lambda x, *, sizes, axis: ops.split(x, piece_sizes(x, sizes, axis), axis),
    "narrow": lambda x, *, start, length, axis: ops.narrow(x, axis, start, length),
    "slice": lambda x, *, begin, size: ops.slice(x, tuple(begin), tuple(size)),
    "tril": lambda x, *, k: ops.tril(x, k),
    "triu": lambda x, *, k: ops.triu(x, k),
    "diagonal": lambda x, *, offset, axis1, axis2: ops.diagonal(x, offset, axis1, axis2),
    "diag_embed": renaming(ops.diag_embed, axis1="dim1", axis2="dim2"),
    "matrix_band_part": lambda x, *, num_lower, num_upper: ops.matrix_band_part(
        x, num_lower, num_upper
    ),
    "pad": _pad,
    "zeros": lambda *, shape, dtype: ops.zeros(tuple(shape), named(dtype)),
    "ones": lambda *, shape, dtype: ops.ones(tuple(shape), named(dtype)),
    "full": lambda *, shape, fill_value, dtype: ops.full(shape, fill_value, dtype=named(dtype)),
    "zeros_like": lambda x, *, dtype: ops.zeros_like(x, dtype=named(dtype)),
    "ones_like": lambda x, *, dtype: ops.ones_like(x, dtype=named(dtype)),
    "eye": _eye,
}
