"""Paddle's routes for activations, losses, layers and optimizer steps."""

from functools import partial
from inspect import signature
from typing import Any

import paddle
import paddle.nn.functional as F

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import output_sizes, per_axis
from xref_adapters.common.nn.interpolation import Resizing, linear_resizing
from xref_adapters.common.nn.normalization import normalized_shape_of, on_channels
from xref_adapters.common.nn.pooling import RANKS
from xref_adapters.common.nn.windows import Pooling, convolution_margins, in_layout
from xref_adapters.common.wrappers import only_with, own, renaming
from xref_adapters.paddle_adapter.layout import CHANNELS_LAST
from xref_adapters.paddle_adapter.reduction import along


def _hardtanh(x: Any, *, min_val: float, max_val: float) -> Any:
    return F.hardtanh(x, float(min_val), float(max_val))


def _prelu(x: Any, weight: Any) -> Any:
    need(weight.ndim <= 1)
    return F.prelu(x, weight.reshape([weight.size]))


def _with_logits(x: Any, target: Any, weight: Any, pos_weight: Any, *, reduction: str) -> Any:
    return F.binary_cross_entropy_with_logits(x, target, weight, reduction, pos_weight)


def _smooth_l1_loss(x: Any, target: Any, *, reduction: str, beta: float) -> Any:
    need(beta > 0)  # it documents that it ignores others
    return F.smooth_l1_loss(x, target, reduction, beta, is_huber=False)


def _huber_loss(x: Any, target: Any, *, reduction: str, delta: float) -> Any:
    need(delta > 0)
    return F.smooth_l1_loss(x, target, reduction, delta)  # which by default is Huber's


def _cross_entropy(x: Any, target: Any, weight: Any, *, ignore_index: int, reduction: str) -> Any:
    need(x.ndim == 2 and target.ndim == 1)  # its classes lie last, and a target may have their axis
    need(ignore_index >= 0 or (target != ignore_index).all())  # a negative one means none
    return F.cross_entropy(x, target, weight, ignore_index, reduction)


def _by_layout(first: Compute, last: Compute) -> Compute:
    """Paddle has kernels of its own for channels last."""

    def route(*tensors: Any, data_format: str, **attrs: Any) -> Any:
        compute = last if data_format.endswith(("C", "last")) else first
        return compute(*tensors, data_format=data_format, **attrs)

    return route


def _windowed(call: Compute, function: Compute, rank: int) -> Compute:
    first = in_layout(paddle, rank, partial(call, function))
    if "data_format" not in signature(function).parameters:
        return first
    last = partial(call, function, data_format=CHANNELS_LAST[rank])
    return _by_layout(first, in_layout(paddle, rank, last, last=True))


def _per_channel(norm: Compute) -> Compute:
    """The norms read NHWC as channels last at any rank."""
    last = on_channels(paddle, partial(norm, data_format="NHWC"), last=True)
    return _by_layout(on_channels(paddle, norm), last)


def _image_of(x: Any, attrs: dict[str, Any]) -> Any:
    """The spatial sizes. Only a call with channels last is given a data_format."""
    return x.shape[1:-1] if "data_format" in attrs else x.shape[2:]


def _pool(
    function: Compute,
    x: Any,
    *,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    dilation: Any = 1,
    **attrs: Any,
) -> Any:
    window = Pooling(_image_of(x, attrs), kernel_size, stride, padding, ceil_mode, dilation)
    need(set(window.dilation) == {1})
    # Its ceil_mode keeps a last window that starts past the image.
    for size, k, pad, starts in zip(
        window.sizes, window.kernel, window.padding, window.starts, strict=True
    ):
        need(not ceil_mode or starts[-1] + k >= size + pad)
    return function(x, window.kernel, window.stride, window.padding, ceil_mode=ceil_mode, **attrs)


def _average(
    function: Compute,
    x: Any,
    *,
    count_include_pad: bool,
    divisor_override: int | None,
    **attrs: Any,
) -> Any:
    need(divisor_override is None or x.ndim > 3)
    if divisor_override is not None:
        attrs["divisor_override"] = divisor_override
    return _pool(function, x, exclusive=not count_include_pad, **attrs)


def _adaptive(function: Compute, x: Any, *, output_size: Any, **layout: str) -> Any:
    counts = output_sizes(_image_of(x, layout), output_size)
    return function(x, counts[0] if x.ndim == 3 else counts, **layout)


def _lists(rank: int, **geometry: Any) -> dict[str, list[int]]:
    lists = {name: per_axis(value, rank) for name, value in geometry.items()}
    need(all(len(values) == rank for values in lists.values()))
    return lists


def _convolve(
    function: Compute,
    x: Any,
    weight: Any,
    bias: Any,
    *,
    stride: Any,
    padding: Any,
    dilation: Any,
    **attrs: Any,
) -> Any:
    steps = _lists(x.ndim - 2, stride=stride, dilation=dilation)
    need(weight.ndim == x.ndim and (padding != "same" or set(steps["stride"]) == {1}))
    margins = convolution_margins(padding, weight.shape[2:], steps["dilation"])
    need(len(margins) == x.ndim - 2)
    widths = [width for pair in margins for width in pair]
    return function(x, weight, bias, padding=widths, **steps, **attrs)


def _transposed(function: Compute, x: Any, *filters: Any, **attrs: Any) -> Any:
    geometry = {name: attrs[name] for name in ("stride", "padding", "output_padding", "dilation")}
    return function(x, *filters, **attrs | _lists(x.ndim - 2, **geometry))


def _layer_norm(x: Any, weight: Any, bias: Any, *, normalized_shape: Any, eps: float) -> Any:
    shape = normalized_shape_of(x, normalized_shape, weight, bias)
    need(all(tensor is None or tensor.shape == shape for tensor in (weight, bias)))
    flat = [None if tensor is None else tensor.flatten() for tensor in (weight, bias)]
    return F.layer_norm(x, shape, *flat, eps)


def _batch_norm(
    x: Any,
    mean: Any,
    var: Any,
    *affine: Any,
    training: bool,
    momentum: float,
    eps: float,
    **layout: str,
) -> Any:
    need((mean is None) == (var is None) == training)  # its running variance divides by n
    if training:
        channels, wide = x.shape[-1 if layout else 1], x.dtype == paddle.float64
        mean, var = (paddle.ones([channels], "float64" if wide else "float32") for _ in range(2))
    return F.batch_norm(x, mean, var, *affine, training=training, epsilon=eps, **layout)


def _group_norm(
    x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float, **layout: str
) -> Any:
    return F.group_norm(x, num_groups, epsilon=eps, weight=weight, bias=bias, **layout)


def _instance_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    return F.instance_norm(x, weight=weight, bias=bias, eps=eps)


def _normalize(x: Any, *, p: float, axis: Any, eps: float) -> Any:
    need(isinstance(axis, int))
    return F.normalize(x, p, axis, eps)


def _resized(x: Any, way: Resizing, data_format: str | None, attrs: Any, align_mode: int) -> Any:
    need(way.mode != "nearest-exact" and not attrs.get("recompute_scale_factor"))
    factors = attrs["scale_factor"]
    size, factors = (way.counts, None) if factors is None else (None, factors)
    return F.interpolate(x, size, factors, way.mode, way.align_corners, align_mode, data_format)


def _resizing(plan: Compute, align_mode: int) -> Compute:
    def route(x: Any, *, data_format: str, **attrs: Any) -> Any:
        need(3 <= x.ndim <= 5 and (len(data_format) == x.ndim or "_" in data_format))
        is_last = data_format.endswith(("C", "last"))
        way = plan(x.shape[1:-1] if is_last else x.shape[2:], **attrs)
        last = ("NWC", "NHWC", "NDHWC")[x.ndim - 3]
        return _resized(x, way, last if is_last else None, attrs, align_mode)

    return route


def _attention(query: Any, key: Any, value: Any, mask: Any, bias: Any, **attrs: Any) -> Any:
    need(query.ndim == key.ndim == value.ndim == 4 and (mask is None or bias is None))
    mask = bias if mask is None else mask
    # Its kernels differ in which corner a causal mask starts from.
    need(not attrs["is_causal"] or (mask is None and query.shape[2] == key.shape[2]))
    need(attrs["enable_gqa"] or query.shape[1] == key.shape[1])
    attrs["is_causal"] = bool(attrs["is_causal"])
    tensors = (tensor.transpose([0, 2, 1, 3]) for tensor in (query, key, value))
    return F.scaled_dot_product_attention(*tensors, mask, **attrs).transpose([0, 2, 1, 3])


def _patches(function: Compute, x: Any, **attrs: Any) -> Any:
    need(x.ndim == (3 if "output_size" in attrs else 4))
    return function(x, **{f"{name}s": sizes for name, sizes in _lists(2, **attrs).items()})


_WINDOWS: dict[str, tuple[Compute, str]] = {
    "avg_pool{}d": (_average, "avg_pool{}d"),
    "max_pool{}d": (_pool, "max_pool{}d"),
    "max_pool{}d_with_indices": (partial(_pool, return_mask=True), "max_pool{}d"),
    "adaptive_avg_pool{}d": (_adaptive, "adaptive_avg_pool{}d"),
    "adaptive_max_pool{}d": (_adaptive, "adaptive_max_pool{}d"),
    "conv{}d": (_convolve, "conv{}d"),
    "conv_transpose{}d": (_transposed, "conv{}d_transpose"),
}


BINDINGS: Bindings = {
    **own(F, "sigmoid softplus mish softsign tanhshrink celu selu", logsigmoid="log_sigmoid"),
    **own(F, "relu relu6 leaky_relu hardswish glu softmax log_softmax"),
    "silu": only_with(F.silu, beta=1),
    "gelu": lambda x, *, approximate: F.gelu(x, approximate == "tanh"),
    "elu": only_with(F.elu, scale=1, input_scale=1),
    "hardtanh": _hardtanh,
    "threshold": F.thresholded_relu,
    "prelu": _prelu,
    "hardshrink": renaming(F.hardshrink, lambd="threshold"),
    "softshrink": renaming(F.softshrink, lambd="threshold"),
    "hardsigmoid": renaming(F.hardsigmoid, alpha="slope", beta="offset"),
    "logsumexp": along(paddle.logsumexp),
    "logcumsumexp": only_with(paddle.logcumsumexp, exclusive=False, reverse=False),
    **own(F, "mse_loss l1_loss binary_cross_entropy kl_div nll_loss"),
    **own(F, "soft_margin_loss hinge_embedding_loss margin_ranking_loss"),
    "cross_entropy": only_with(_cross_entropy, label_smoothing=0),
    "smooth_l1_loss": _smooth_l1_loss,
    "huber_loss": _huber_loss,
    "binary_cross_entropy_with_logits": _with_logits,
    "poisson_nll_loss": renaming(F.poisson_nll_loss, eps="epsilon"),
    **{
        op.format(rank): _windowed(call, getattr(F, name.format(rank)), rank)
        for op, (call, name) in _WINDOWS.items()
        for rank in RANKS
    },
    "layer_norm": _layer_norm,
    "batch_norm": _per_channel(_batch_norm),
    "group_norm": _per_channel(_group_norm),
    "instance_norm": on_channels(paddle, _instance_norm),
    "normalize": _normalize,
    "sigmoid_focal_loss": F.sigmoid_focal_loss,
    "scaled_dot_product_attention": _attention,
    "interpolate": _resizing(Resizing, align_mode=0),
    "interpolate_asymmetric": _resizing(linear_resizing, align_mode=1),
    "unfold": partial(_patches, F.unfold),
    "fold": partial(_patches, F.fold),
    "grid_sample": F.grid_sample,
    "affine_grid": lambda theta, *, size, align_corners: F.affine_grid(theta, size, align_corners),
    "embedding": lambda weight, indices: F.embedding(indices, weight),
}
