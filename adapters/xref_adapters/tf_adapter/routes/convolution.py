from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.windows import (
    convolution_margins,
    in_layout,
)
from xref_adapters.tf_adapter import xp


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
    kernel = weight.shape.as_list()[2:]
    rank = len(kernel)
    need(x.shape[-1] == weight.shape[1] * groups)  # TensorFlow takes the groups from the shapes
    padded = tf.pad(x, [(0, 0), *convolution_margins(padding, kernel, dilation), (0, 0)])
    filters = tf.transpose(weight, [*range(2, rank + 2), 1, 0])
    steps, gaps = ([1, *per_axis(value, rank), 1] for value in (stride, dilation))
    result = function(padded, filters, steps, "VALID", dilations=gaps)
    return result if bias is None else result + bias


BINDINGS: Bindings = {
    "conv2d": in_layout(xp, 2, partial(_convolve, tf.nn.conv2d), last=True),
}
