from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.pooling import average_pooling
from xref_adapters.common.windows import (
    in_layout,
)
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


BINDINGS: Bindings = {
    f"avg_pool{rank}d": [in_layout(xp, rank, _average, last=True), average_pooling(xp, rank)]
    for rank in (2, 3)
}
