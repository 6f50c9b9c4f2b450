"""JAX's routes for activations, losses, layers and optimizer steps."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.attributes import per_axis
from xref_adapters.common.nn import activation
from xref_adapters.common.nn.attention import attention, rotary_embedding
from xref_adapters.common.nn.convolution import Transposition, biased, convolutions, in_batches
from xref_adapters.common.nn.embedding import class_count, embedding_reductions, one_hot
from xref_adapters.common.nn.interpolation import Resizing, interpolations, of_any_rank
from xref_adapters.common.nn.loss import checked_pick, class_losses, elementwise_losses
from xref_adapters.common.nn.normalization import Norms
from xref_adapters.common.nn.optimizer import optimizers
from xref_adapters.common.nn.pooling import RANKS, average_pooling, lowest, poolings
from xref_adapters.common.nn.windows import Pooling, convolution_margins, in_layout
from xref_adapters.common.reduction import along_axes
from xref_adapters.common.stability import in_float32
from xref_adapters.common.wrappers import as_composites, native_first, only_with, own
from xref_adapters.jax_adapter.guards import reading_values
from xref_adapters.jax_adapter.indexing import constant, reduce_rows


def _gelu(x: Any, *, approximate: str) -> Any:
    return jax.nn.gelu(x, approximate == "tanh")


def _softmin(x: Any, *, axis: int) -> Any:
    need(jnp.issubdtype(x.dtype, jnp.floating))  # negating an integer may wrap
    need(x.ndim)
    return jax.nn.softmax(-x, axis)


def _cumlogsumexp(x: Any, *, axis: int, reverse: bool) -> Any:
    return jax.lax.cumlogsumexp(x, axis + x.ndim if axis < 0 else axis, reverse)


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


def _window_sums(x: Any, pooling: Pooling) -> Any:
    window, stride = (1, 1, *pooling.kernel), (1, 1, *pooling.stride)
    margins = [(0, 0), (0, 0), *pooling.margins]
    return jax.lax.reduce_window(x, np.zeros((), x.dtype), jax.lax.add, window, stride, margins)


def _max_pool(x: Any, **geometry: Any) -> Any:
    pooling = Pooling(x.shape[2:], **geometry)
    return jax.lax.reduce_window(
        x,
        np.array(lowest(x.dtype), x.dtype),
        jax.lax.max,
        (1, 1, *pooling.kernel),
        (1, 1, *pooling.stride),
        [(0, 0), (0, 0), *pooling.margins],
        window_dilation=(1, 1, *pooling.dilation),
    )


_RESIZE_METHODS = {
    "nearest-exact": "NEAREST",
    "linear": "LINEAR",
    "bilinear": "LINEAR",
    "trilinear": "LINEAR",
    "bicubic": "CUBIC_PYTORCH",  # which older releases lack
}


def _resize(x: Any, **attrs: Any) -> Any:
    way = Resizing(x.shape[2:], **attrs)
    method = getattr(jax.image.ResizeMethod, _RESIZE_METHODS.get(way.mode, ""), None)
    need(method is not None and way.follows_sizes and not way.align_corners)
    return jax.image.resize(x, (*x.shape[:2], *way.counts), method, antialias=False)


def _dot_product_attention(
    query: Any, key: Any, value: Any, mask: Any, bias: Any, *, enable_gqa: bool, **attrs: Any
) -> Any:
    """It takes positions before heads, and always groups the heads."""
    need(query.ndim == key.ndim == 4 and key.shape == value.shape)
    need(query.shape[0] == key.shape[0] and (enable_gqa or query.shape[1] == key.shape[1]))
    operands = (x.swapaxes(1, 2) for x in (query, key, value))
    return jax.nn.dot_product_attention(*operands, bias, mask, **attrs).swapaxes(1, 2)


def _one_hot(
    indices: Any, *, num_classes: int, on_value: float, off_value: float, **rest: Any
) -> Any:
    need((on_value, off_value) == (1, 0))
    return jax.nn.one_hot(indices, class_count(indices, num_classes), **rest)


_SMOOTH = activation.smooth_activations(jnp, jax.nn.sigmoid, jax.nn.softplus, jnp.expm1)
_NATIVE_RECTIFIERS = {
    "hardtanh": only_with(jax.nn.hard_tanh, min_val=-1, max_val=1),
    "hardsigmoid": only_with(jax.nn.hard_sigmoid, alpha=1 / 6, beta=0.5),
}
_MAX_POOLS = {f"max_pool{rank}d": in_layout(jnp, rank, _max_pool) for rank in RANKS}
_READING_INDICES: Bindings = {
    **class_losses(jnp, jax.nn.log_softmax, checked_pick(jnp)),
    "rotary_embedding": rotary_embedding(jnp, jnp.take),
    **as_composites(embedding_reductions(jnp, reduce_rows)),
    "embedding": lambda weight, indices: jnp.take(weight, indices, 0),
    "one_hot": [
        _one_hot,
        composite(partial(one_hot, jnp, constant), "its one_hot has only ones and zeros"),
    ],
}


BINDINGS: Bindings = {
    **own(jax.nn, "sigmoid celu selu", logsigmoid="log_sigmoid", softsign="soft_sign"),
    "softplus": [
        only_with(jax.nn.softplus, beta=1, threshold=20),
        composite(_SMOOTH["softplus"], "its softplus has no attributes"),
    ],
    "silu": [only_with(jax.nn.silu, beta=1), composite(_SMOOTH["silu"], "its silu has no beta")],
    "quick_gelu": composite(_SMOOTH["quick_gelu"]),
    "gelu": _gelu,
    "mish": jax.nn.mish,
    "tanhshrink": composite(_SMOOTH["tanhshrink"]),
    "elu": [
        only_with(jax.nn.elu, scale=1, input_scale=1),
        composite(_SMOOTH["elu"], "its elu has no scales"),
    ],
    **native_first(_NATIVE_RECTIFIERS, as_composites(activation.rectifiers(jnp))),
    **own(jax.nn, "relu relu6 leaky_relu", hardswish="hard_swish"),
    **activation.gated_units(jax.nn.sigmoid, jax.nn.silu, _gelu, jax.nn.relu),
    **own(jax.nn, "glu softmax log_softmax"),
    "softmin": composite(in_float32(jnp, _softmin)),
    "hardmax": composite(activation.hardmax(jnp)),
    "logsumexp": along_axes(jax.nn.logsumexp),
    "logcumsumexp": [
        only_with(_cumlogsumexp, exclusive=False),
        composite(
            activation.in_any_direction(jnp, jax.lax.cumlogsumexp), "its own is never exclusive"
        ),
    ],
    **activation.OUTPUT_GRADIENTS,
    **elementwise_losses(jnp, jax.nn.softplus),
    **native_first({"unfold": in_batches(jnp, 2, _patches)}, convolutions(jnp, _add_at)),
    **{f"conv{rank}d": in_layout(jnp, rank, _convolve) for rank in RANKS},
    **{f"conv_transpose{rank}d": in_layout(jnp, rank, _transposed) for rank in RANKS},
    **native_first(_MAX_POOLS, poolings(jnp)),
    **{f"avg_pool{rank}d": average_pooling(jnp, rank, _window_sums) for rank in RANKS},
    **native_first({"interpolate": of_any_rank(jnp, _resize)}, interpolations(jnp)),
    **Norms(jnp, lambda x, y: x * jax.lax.rsqrt(y)).routes(),
    "scaled_dot_product_attention": [
        _dot_product_attention,
        attention(jnp, jnp.matmul, jax.nn.softmax, "it spells attention out, for any shapes"),
    ],
    **reading_values(_READING_INDICES),
    **optimizers(jnp),
}
