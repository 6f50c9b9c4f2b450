from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.pooling import RANKS, poolings
from xref_adapters.common.windows import in_layout
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.arguments import window_sizes


def _geometry(
    x: Any, *, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool, dilation: Any = 1
) -> tuple[list[int], list[int], Any]:
    """The window, the strides and the padding, as its pooling functions take them."""
    stride = kernel_size if stride in (None, []) else stride
    window, steps, margins, gaps = window_sizes(
        x.shape.rank - 2, kernel_size, stride, padding, dilation
    )
    need(set(gaps) == {1} and not ceil_mode)
    pairs = [[margin, margin] for margin in (0, *margins[1:-1], 0)]
    return window, steps, pairs if any(margins[1:-1]) else "VALID"


def _unpadded(pool: Compute, x: Any, **geometry: Any) -> Any:
    window, steps, padding = _geometry(x, **geometry)
    need(padding == "VALID")
    return pool(x, window, steps, padding)


def _average(x: Any, *, count_include_pad: bool, divisor_override: Any, **geometry: Any) -> Any:
    need(divisor_override is None)
    pool = {3: tf.nn.avg_pool1d, 4: tf.nn.avg_pool2d, 5: tf.nn.avg_pool3d}[x.shape.rank]
    return _unpadded(pool, x, **geometry)


def _maximum(x: Any, **geometry: Any) -> Any:
    if x.shape.rank == 5:
        return _unpadded(tf.nn.max_pool3d, x, **geometry)
    pool = tf.nn.max_pool1d if x.shape.rank == 3 else tf.nn.max_pool2d
    return pool(x, *_geometry(x, **geometry))


def _maximum_with_indices(x: Any, **geometry: Any) -> Any:
    values, indices = _unpadded(tf.nn.max_pool_with_argmax, x, **geometry)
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
