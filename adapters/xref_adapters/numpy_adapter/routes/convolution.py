import math
from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.windows import (
    convolution_margins,
    in_layout,
    windows_of,
)
from xref_adapters.numpy_adapter.casting import like


def _convolve(
    x: Any, weight: Any, bias: Any, *, stride: Any, padding: Any, dilation: Any, groups: int
) -> Any:
    filters, depth, *kernel = weight.shape
    rank, terms = len(kernel), depth * math.prod(kernel)
    need(groups > 0 and x.shape[1] == depth * groups)
    margins = convolution_margins(padding, kernel, dilation)
    windows = windows_of(np, x, kernel, per_axis(stride, rank), margins, per_axis(dilation, rank))
    image = windows.shape[2:-1]
    columns = np.moveaxis(windows, -1, 2).reshape(len(x), groups, terms, math.prod(image))
    result = np.matmul(weight.reshape(groups, -1, terms), columns).reshape(len(x), filters, *image)
    return like(x, result if bias is None else result + bias.reshape(-1, *[1] * rank))


BINDINGS: Bindings = {
    "conv2d": composite(in_layout(np, 2, _convolve)),
}
