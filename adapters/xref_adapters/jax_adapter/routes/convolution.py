from typing import Any

import jax
import jax.numpy as jnp

from xref.adapter import Bindings, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.convolution import Transposition, biased, convolutions, in_batches
from xref_adapters.common.windows import convolution_margins, in_layout


def _convolve(
    x: Any, weight: Any, bias: Any, *, stride: Any, padding: Any, dilation: Any, groups: int
) -> Any:
    kernel = weight.shape[2:]
    need(padding != "same" or set(per_axis(stride, len(kernel))) == {1})
    result = jax.lax.conv_general_dilated(
        x,
        weight,
        per_axis(stride, len(kernel)),
        convolution_margins(padding, kernel, dilation),
        rhs_dilation=per_axis(dilation, len(kernel)),
        feature_group_count=groups,
    )
    return biased(jnp, result, bias)


def _transposed(x: Any, weight: Any, bias: Any, *, groups: int, **geometry: Any) -> Any:
    way = Transposition(x.shape, weight.shape, groups, **geometry)
    depth, filters, *kernel = weight.shape
    swapped = weight.reshape(groups, depth // groups, filters, *kernel).swapaxes(1, 2)
    pairs = zip(way.spans, way.margins, strict=True)
    # What lax.conv_transpose calls, which itself has no groups.
    result = jax.lax.conv_general_dilated(
        x,
        jnp.flip(swapped.reshape(groups * filters, -1, *kernel), range(2, x.ndim)),
        [1] * len(kernel),
        [(span - 1 - before, span - 1 - after) for span, (before, after) in pairs],
        lhs_dilation=way.stride,
        rhs_dilation=way.dilation,
        feature_group_count=groups,
    )
    return biased(jnp, result, bias)


def _patches(x: Any, *, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    kernel, steps, gaps = (per_axis(value, 2) for value in (kernel_size, stride, dilation))
    patches = jax.lax.conv_general_dilated_patches(
        x, kernel, steps, convolution_margins(padding, kernel, gaps), rhs_dilation=gaps
    )
    batch, rows, height, width = patches.shape
    return patches.reshape(batch, rows, height * width)


def _add_at(values: Any, places: Any, size: int) -> Any:
    return jnp.zeros((size, *values.shape[1:]), values.dtype).at[places].add(values)


_GATHERED = convolutions(jnp, _add_at)

BINDINGS: Bindings = {
    **_GATHERED,
    "unfold": [in_batches(jnp, 2, _patches), _GATHERED["unfold"]],
    **{f"conv{rank}d": in_layout(jnp, rank, _convolve) for rank in (1, 2, 3)},
    **{f"conv_transpose{rank}d": in_layout(jnp, rank, _transposed) for rank in (1, 2, 3)},
}
