"""MindSpore's routes for activations, losses, layers and optimizer steps."""

from functools import partial
from typing import Any

from mindspore import ops

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import adaptive_counts, number, per_axis
from xref_adapters.common.nn.windows import Pooling, convolution_margins, in_layout
from xref_adapters.common.wrappers import only_with, own, renaming
from xref_adapters.mindspore_adapter.reduction import along


def _hardtanh(x: Any, *, min_val: float, max_val: float) -> Any:
    # Beside a Python float, an integer tensor would pass through float32.
    return ops.hardtanh(x, number(x, min_val), number(x, max_val))


def _threshold(x: Any, *, threshold: float, value: float) -> Any:
    return ops.threshold(x, number(x, threshold), number(x, value))


def _prelu(x: Any, weight: Any) -> Any:
    need(weight.ndim <= 1)
    return ops.prelu(x, weight.reshape(weight.size))


def _logsumexp(x: Any, axis: Any, keepdims: bool) -> Any:
    return ops.logsumexp(x, tuple(range(x.ndim)) if axis is None else axis, keepdims)


def _binary_cross_entropy(x: Any, target: Any, weight: Any, *, reduction: str) -> Any:
    # It documents that the weight has x's shape, and reads that many elements unchecked.
    need(weight is None or weight.shape == x.shape)
    return ops.binary_cross_entropy(x, target, weight, reduction)


def _with_spread_weight(x: Any, target: Any, weight: Any, *, reduction: str) -> Any:
    need(weight is not None and weight.shape != x.shape)
    return ops.binary_cross_entropy(x, target, ops.broadcast_to(weight, x.shape), reduction)


def _average(
    function: Compute,
    x: Any,
    *,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
    **geometry: Any,
) -> Any:
    need(divisor_override != 0)  # its way to say none
    window = Pooling(x.shape[2:], ceil_mode=ceil_mode, **geometry)
    sides = tuple(width for width in window.padding for _ in range(2))
    shape = tuple(window.kernel), tuple(window.stride), sides
    return function(x, *shape, ceil_mode, count_include_pad, divisor_override or 0)


def _maximum(function: Compute, x: Any, *, ceil_mode: bool, **geometry: Any) -> Any:
    window = Pooling(x.shape[2:], ceil_mode=ceil_mode, **geometry)
    shape = map(tuple, (window.kernel, window.stride, window.padding, window.dilation))
    return function(x, *shape, ceil_mode=ceil_mode)


def _adaptive(function: Compute, x: Any, *, output_size: Any) -> Any:
    return function(x, tuple(adaptive_counts(x, output_size)))


def _convolve(
    function: Compute, x: Any, weight: Any, bias: Any, *, groups: int, padding: Any, **steps: Any
) -> Any:
    steps = {name: tuple(per_axis(value, x.ndim - 2)) for name, value in steps.items()}
    need(weight.ndim == x.ndim and all(len(values) == x.ndim - 2 for values in steps.values()))
    margins = convolution_margins(padding, weight.shape[2:], list(steps["dilation"]))
    need(all(before == after for before, after in margins))
    need(padding != "same" or set(steps["stride"]) == {1})
    widths = tuple(before for before, _ in margins)
    return function(x, weight, bias, pad_mode="pad", padding=widths, groups=groups, **steps)


_WINDOWS: dict[str, Compute] = {
    "avg_pool{}d": _average,
    "max_pool{}d": _maximum,
    "adaptive_avg_pool{}d": _adaptive,
    "adaptive_max_pool{}d": _adaptive,
    "conv{}d": _convolve,
}


BINDINGS: Bindings = {
    **own(ops, "sigmoid logsigmoid gelu mish softsign tanhshrink selu relu relu6 hardswish"),
    **own(ops, "glu softmax softmin log_softmax"),
    **own(ops, "softplus celu hardshrink softshrink"),
    "hardtanh": _hardtanh,
    "silu": only_with(ops.silu, beta=1),
    "elu": only_with(ops.elu, scale=1, input_scale=1),
    "leaky_relu": renaming(ops.leaky_relu, negative_slope="alpha"),
    "threshold": _threshold,
    "hardsigmoid": only_with(ops.hardsigmoid, alpha=1 / 6, beta=0.5),
    "prelu": _prelu,
    "logsumexp": along(_logsumexp),
    "logcumsumexp": only_with(ops.logcumsumexp, exclusive=False, reverse=False),
    "binary_cross_entropy": [
        _binary_cross_entropy,
        composite(_with_spread_weight, "its own does not broadcast the weight"),
    ],
    **own(ops, "mse_loss l1_loss huber_loss binary_cross_entropy_with_logits"),
    **own(ops, "soft_margin_loss hinge_embedding_loss margin_ranking_loss nll_loss cross_entropy"),
    "smooth_l1_loss": lambda x, target, *, reduction, beta: ops.smooth_l1_loss(
        x, target, float(beta), reduction
    ),
    "kl_div": only_with(ops.kl_div, log_target=False),
    **{
        name.format(rank): in_layout(ops, rank, partial(call, getattr(ops, name.format(rank))))
        for name, call in _WINDOWS.items()
        for rank in (2, 3)
    },
    "grid_sample": ops.grid_sample,
    "affine_grid": lambda theta, *, size, align_corners: ops.affine_grid(
        theta, tuple(size), align_corners
    ),
}
