from functools import partial
from inspect import signature
from typing import Any

import paddle
import paddle.nn.functional as F

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import output_sizes, per_axis
from xref_adapters.common.normalization import normalized_shape_of, on_channels
from xref_adapters.common.pooling import RANKS
from xref_adapters.common.windows import Pooling, convolution_margins, in_layout

_CHANNELS_LAST = {1: "NLC", 2: "NHWC", 3: "NDHWC"}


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
    last = partial(call, function, data_format=_CHANNELS_LAST[rank])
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
    need(not training and mean is not None and var is not None)
    return F.batch_norm(x, mean, var, *affine, epsilon=eps, **layout)


def _group_norm(
    x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float, **layout: str
) -> Any:
    return F.group_norm(x, num_groups, epsilon=eps, weight=weight, bias=bias, **layout)


def _instance_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    return F.instance_norm(x, weight=weight, bias=bias, eps=eps)


def _normalize(x: Any, *, p: float, axis: Any, eps: float) -> Any:
    need(isinstance(axis, int))
    return F.normalize(x, p, axis, eps)


_WINDOWS: dict[str, tuple[Compute, str]] = {
    "avg_pool{}d": (_average, "avg_pool{}d"),
    "max_pool{}d": (_pool, "max_pool{}d"),
    "adaptive_avg_pool{}d": (_adaptive, "adaptive_avg_pool{}d"),
    "adaptive_max_pool{}d": (_adaptive, "adaptive_max_pool{}d"),
    "conv{}d": (_convolve, "conv{}d"),
    "conv_transpose{}d": (_transposed, "conv{}d_transpose"),
}
BINDINGS: Bindings = {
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
    "grid_sample": F.grid_sample,
    "affine_grid": lambda theta, *, size, align_corners: F.affine_grid(theta, size, align_corners),
}
