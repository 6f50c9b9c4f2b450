from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.convolution import Transposition, convolutions, in_batches
from xref_adapters.common.windows import convolution_margins, in_layout
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.arguments import window_sizes


def _convolve(
    function: Compute,
    x: Any,
    weight: Any,
    bias: Any,
    *,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Any:
    kernel, rank = weight.shape.as_list()[2:], x.shape.rank - 2
    steps, gaps = window_sizes(rank, stride, dilation)
    need(len(kernel) == rank and (padding != "same" or set(steps) == {1}))
    need(x.shape[-1] == weight.shape[1] * groups)  # TensorFlow takes the groups from the shapes
    padded = tf.pad(x, [(0, 0), *convolution_margins(padding, kernel, dilation), (0, 0)])
    filters = tf.transpose(weight, [*range(2, rank + 2), 1, 0])
    result = function(padded, filters, steps, "VALID", dilations=gaps)
    return result if bias is None else tf.nn.bias_add(result, bias)


def _transposed(
    function: Compute, x: Any, weight: Any, bias: Any, *, groups: int, **geometry: Any
) -> Any:
    need(groups == 1)
    (batch, *sizes, channels), rank = x.shape, x.shape.rank - 2
    way = Transposition([batch, channels, *sizes], weight.shape, groups, **geometry)
    whole = [size + sum(pair) for size, pair in zip(way.sizes, way.margins, strict=True)]
    filters = tf.transpose(weight, [*range(2, rank + 2), 1, 0])
    steps, gaps = window_sizes(rank, way.stride, way.dilation)
    result = function(x, filters, [batch, *whole, weight.shape[1]], steps, "VALID", dilations=gaps)
    result = tf.pad(result, [(0, 0), *((0, max(-after, 0)) for _, after in way.margins), (0, 0)])
    result = tf.slice(result, [0, *(before for before, _ in way.margins), 0], [-1, *way.sizes, -1])
    return result if bias is None else tf.nn.bias_add(result, bias)


def _patches(x: Any, *, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    window, steps, gaps = window_sizes(2, kernel_size, stride, dilation)
    margins = convolution_margins(padding, window[1:-1], dilation)
    padded = tf.pad(tf.transpose(x, [0, 2, 3, 1]), [(0, 0), *margins, (0, 0)])
    patches = tf.image.extract_patches(padded, window, steps, gaps, "VALID")
    batch, height, width, rows = patches.shape
    taps = tf.reshape(patches, [batch, height * width, window[1] * window[2], x.shape[1]])
    return tf.reshape(tf.transpose(taps, [0, 3, 2, 1]), [batch, rows, height * width])


_GATHERED = convolutions(xp, tf.math.unsorted_segment_sum)
_NATIVE = {
    **{
        f"conv{rank}d": in_layout(xp, rank, partial(_convolve, function), last=True)
        for rank, function in enumerate((tf.nn.conv1d, tf.nn.conv2d, tf.nn.conv3d), start=1)
    },
    **{
        f"conv_transpose{rank}d": in_layout(xp, rank, partial(_transposed, function), last=True)
        for rank, function in enumerate(
            (tf.nn.conv1d_transpose, tf.nn.conv2d_transpose, tf.nn.conv3d_transpose), start=1
        )
    },
    "unfold": in_batches(xp, 2, _patches),
}
BINDINGS: Bindings = {
    **_GATHERED,
    **{name: [native, _GATHERED[name]] for name, native in _NATIVE.items()},
}
