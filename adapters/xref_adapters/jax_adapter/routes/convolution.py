from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.windows import (
    convolution_margins,
    in_layout,
)


def _convolve(
    x: Any, weight: Any, bias: Any, *, stride: Any, padding: Any, dilation: Any, groups: int
) -> Any:
    kernel = weight.shape[2:]
    result = jax.lax.conv_general_dilated(
        x,
        weight,
        per_axis(stride, len(kernel)),
        convolution_margins(padding, kernel, dilation),
        rhs_dilation=per_axis(dilation, len(kernel)),
        feature_group_count=groups,
    )
    return result if bias is None else result + bias.reshape(-1, *[1] * len(kernel))


BINDINGS: Bindings = {
    "conv2d": in_layout(jnp, 2, _convolve),
}
