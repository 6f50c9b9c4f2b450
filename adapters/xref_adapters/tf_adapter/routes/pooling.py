from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.pooling import RANKS, poolings
from xref_adapters.common.windows import in_layout
from xref_adapters.tf_adapter import xp


def _average(
    x: Any,
    *,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Any:
    rank = x.shape.rank - 2
    need(not any(per_axis(padding, rank)) and not ceil_mode and divisor_override is None)
    pool = {1: tf.nn.avg_pool1d, 2: tf.nn.avg_pool2d, 3: tf.nn.avg_pool3d}[rank]
    return pool(x, per_axis(kernel_size, rank), per_axis(stride or kernel_size, rank), "VALID")


def _window_and_steps(
    rank: int, *, kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> tuple[list[int], list[int]]:
    need(
        not any(per_axis(padding, rank)) and set(per_axis(dilation, rank)) == {1} and not ceil_mode
    )
    return [1, *per_axis(kernel_size, rank), 1], [1, *per_axis(stride or kernel_size, rank), 1]


def _maximum(x: Any, **geometry: Any) -> Any:
    rank = x.shape.rank - 2
    pool = {1: tf.nn.max_pool1d, 2: tf.nn.max_pool2d, 3: tf.nn.max_pool3d}[rank]
    return pool(x, *_window_and_steps(rank, **geometry), "VALID")


def _maximum_with_indices(x: Any, **geometry: Any) -> Any:
    values, indices = tf.nn.max_pool_with_argmax(x, *_window_and_steps(2, **geometry), "VALID")
    return values, indices // x.shape[-1]  # its indices count through the channels too


_GATHERED = poolings(xp)
_NATIVE = {
    **{f"avg_pool{rank}d": in_layout(xp, rank, _average, last=True) for rank in RANKS},
    **{f"max_pool{rank}d": in_layout(xp, rank, _maximum, last=True) for rank in RANKS},
    "max_pool2d_with_indices": in_layout(xp, 2, _maximum_with_indices, last=True),
}
BINDINGS: Bindings = {
    **_GATHERED,
    **{name: [native, _GATHERED[name]] for name, native in _NATIVE.items()},
}
