"""ONNX Runtime's routes for activations, losses, layers and optimizer steps."""

from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import adaptive_counts, is_whole, per_axis
from xref_adapters.common.nn.normalization import on_channels, trailing_axes
from xref_adapters.common.nn.pooling import RANKS
from xref_adapters.common.nn.windows import convolution_margins, in_layout
from xref_adapters.common.wrappers import only_with
from xref_adapters.onnxruntime_adapter import session
from xref_adapters.onnxruntime_adapter.indexing import counting_from_the_front
from xref_adapters.onnxruntime_adapter.reduction import reduced
from xref_adapters.onnxruntime_adapter.session import ints, like, node, nodes, operand, reshape, run


def _elu(x: Any, *, alpha: float, scale: float, input_scale: float) -> Any:
    need(input_scale == 1)
    if scale == 1:
        return run("Elu", x, alpha=float(alpha))
    return run("Selu", x, alpha=float(alpha), gamma=float(scale))


def _prelu(x: Any, weight: Any) -> Any:
    need(weight.shape in ((), (1,), x.shape[1:2]))
    return run(
        "PRelu", x, reshape(weight, [weight.size, *[1] * (x.ndim - 2)] if x.ndim > 1 else [])
    )


def _without_nan(x: Any) -> Any:
    """ONNX defines these nodes as 0 wherever their comparisons fail, as they do for NaN."""
    need(not np.isnan(x).any())
    return x


def _shrink(x: Any, lambd: float, bias: float) -> Any:
    need(lambd >= 0)
    return run("Shrink", _without_nan(x), lambd=float(lambd), bias=float(bias))


def _threshold(x: Any, *, threshold: float, value: float) -> Any:
    need(value == 0)
    return run("ThresholdedRelu", _without_nan(x), alpha=float(threshold))


def _hardtanh(x: Any, *, min_val: float, max_val: float) -> Any:
    need(min_val <= max_val)  # Clip gives the other order a meaning
    return run("Clip", x, like(x, min_val), like(x, max_val))


def _logsumexp(x: Any, *, axis: Any, keepdims: bool) -> Any:
    result = reduced("ReduceLogSumExp", x, axis, keepdims)
    need(x.size or not result.size or not is_whole(x))  # undefined in a dtype without -inf
    return result


def _geometry(rank: int, stride: Any, padding: Any, dilation: Any = 1) -> dict[str, Any]:
    lists = {"strides": stride, "pads": padding, "dilations": dilation}
    lists = {name: per_axis(value, rank) for name, value in lists.items()}
    return lists | {"pads": lists["pads"] * 2}


def _pool(op_type: str, x: Any, kernel_size: Any, stride: Any, padding: Any, **attrs: Any) -> Any:
    rank = x.ndim - 2
    kernel, pads = per_axis(kernel_size, rank), per_axis(padding, rank)
    # ONNX gives wider padding a meaning.
    need(len(kernel) == len(pads) and all(2 * p <= k for p, k in zip(pads, kernel, strict=True)))
    geometry = _geometry(
        rank, kernel if stride in (None, []) else stride, pads, attrs.pop("dilation", 1)
    )
    return run(op_type, x, kernel_shape=kernel, **geometry, **attrs)


def _average(x: Any, *, divisor_override: int | None, **attrs: Any) -> Any:
    need(divisor_override is None)
    return _pool("AveragePool", x, **attrs)


def _global(op_type: str) -> Compute:
    def route(x: Any, *, output_size: Any) -> Any:
        need(set(adaptive_counts(x, output_size)) == {1})
        return run(op_type, x)

    return route


def _convolve(x: Any, weight: Any, bias: Any, *, groups: int, padding: Any, **steps: Any) -> Any:
    geometry = _geometry(x.ndim - 2, padding=0, **steps)
    need(weight.ndim == x.ndim and len(geometry["dilations"]) == x.ndim - 2)
    need(padding != "same" or set(geometry["strides"]) == {1})
    margins = convolution_margins(padding, weight.shape[2:], geometry["dilations"])
    geometry["pads"] = [pair[side] for side in (0, 1) for pair in margins]
    return run("Conv", x, weight, bias, group=groups, **geometry)


def _transposed(x: Any, *filters: Any, groups: int, output_padding: Any, **steps: Any) -> Any:
    extra, geometry = per_axis(output_padding, x.ndim - 2), _geometry(x.ndim - 2, **steps)
    return run("ConvTranspose", x, *filters, group=groups, output_padding=extra, **geometry)


def _or_filled(tensor: Any, value: int, shape: Any, x: Any) -> Any:
    """The nodes' weights are not optional."""
    return np.full(shape, value, x.dtype) if tensor is None else tensor


def _affine(x: Any, weight: Any, bias: Any) -> tuple[Any, Any]:
    return _or_filled(weight, 1, x.shape[1:2], x), _or_filled(bias, 0, x.shape[1:2], x)


def _layer_norm(x: Any, weight: Any, bias: Any, *, normalized_shape: Any, eps: float) -> Any:
    axes = trailing_axes(x, normalized_shape, weight, bias)
    need(axes)
    weight = _or_filled(weight, 1, x.shape[axes[0] :], x)
    return run("LayerNormalization", x, weight, bias, axis=axes[0], epsilon=float(eps))


def _rms_norm(x: Any, weight: Any, *, normalized_shape: Any, eps: float | None) -> Any:
    axes = trailing_axes(x, normalized_shape, weight)
    need(axes)
    if eps is None:
        eps = float(np.finfo("float64" if x.dtype == "float64" else "float32").eps)
    weight = _or_filled(weight, 1, x.shape[axes[0] :], x)
    return run("RMSNormalization", x, weight, axis=axes[0], epsilon=float(eps))


def _batch_norm(
    x: Any, mean: Any, var: Any, *affine: Any, training: bool, momentum: float, eps: float
) -> Any:
    need(not training and mean is not None and var is not None and x.ndim > 1)
    return run("BatchNormalization", x, *_affine(x, *affine), mean, var, epsilon=float(eps))


def _instance_norm(x: Any, *affine: Any, eps: float) -> Any:
    need(np.prod(x.shape[2:]) != 1)
    return run("InstanceNormalization", x, *_affine(x, *affine), epsilon=float(eps))


def _group_norm(x: Any, *affine: Any, num_groups: int, eps: float) -> Any:
    # By default it casts to float32, even from float64.
    working = session.element_type("float64" if x.dtype == "float64" else "float32")
    attrs: dict[str, Any] = {"num_groups": num_groups, "epsilon": float(eps), "stash_type": working}
    return run("GroupNormalization", x, *_affine(x, *affine), **attrs)


def _local_response_norm(x: Any, *, size: int, alpha: float, beta: float, k: float) -> Any:
    need(size % 2)  # ONNX centres an even window on the other side
    return run("LRN", x, size=size, alpha=float(alpha), beta=float(beta), bias=float(k))


def _grid_sample(x: Any, grid: Any, *, mode: str, **edges: Any) -> Any:
    return run("GridSample", x, grid, mode=mode.removeprefix("bi"), **edges)


def _embedding(weight: Any, indices: Any) -> Any:
    need(weight.ndim == 2)
    return run("Gather", weight, indices)


_WINDOWS: dict[str, Compute] = {
    "avg_pool{}d": _average,
    "max_pool{}d": lambda x, **attrs: _pool("MaxPool", x, **attrs),
    "adaptive_avg_pool{}d": _global("GlobalAveragePool"),
    "adaptive_max_pool{}d": _global("GlobalMaxPool"),
    "conv{}d": _convolve,
    "conv_transpose{}d": _transposed,
}


BINDINGS: Bindings = {
    **nodes("Relu Sigmoid Softsign Mish Selu Gelu HardSwish Softmax Hardmax"),
    "log_softmax": node("LogSoftmax"),
    "softplus": only_with(node("Softplus"), beta=1, threshold=20),
    "silu": composite(
        lambda x, *, beta: run("Mul", x, run("Sigmoid", run("Mul", x, operand(x, beta))))
    ),
    "elu": _elu,
    "celu": lambda x, *, alpha: run("Celu", x, alpha=float(alpha)),
    "leaky_relu": lambda x, *, negative_slope: run("LeakyRelu", x, alpha=float(negative_slope)),
    "hardsigmoid": lambda x, *, alpha, beta: run(
        "HardSigmoid", x, alpha=float(alpha), beta=float(beta)
    ),
    "prelu": _prelu,
    "relu6": lambda x: _hardtanh(x, min_val=0, max_val=6),
    "hardtanh": _hardtanh,
    "threshold": _threshold,
    "hardshrink": lambda x, *, lambd: _shrink(x, lambd, 0),
    "softshrink": lambda x, *, lambd: _shrink(x, lambd, lambd),
    "logsumexp": _logsumexp,
    "nll_loss": node("NegativeLogLikelihoodLoss"),
    "cross_entropy": only_with(node("SoftmaxCrossEntropyLoss"), label_smoothing=0),
    **{
        name.format(rank): in_layout(session, rank, compute)
        for name, compute in _WINDOWS.items()
        for rank in RANKS
    },
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "batch_norm": on_channels(session, _batch_norm),
    "instance_norm": on_channels(session, _instance_norm),
    "group_norm": on_channels(session, _group_norm),
    "local_response_norm": on_channels(session, _local_response_norm),
    "grid_sample": _grid_sample,
    "affine_grid": lambda theta, *, size, **attrs: run("AffineGrid", theta, ints(size), **attrs),
    "embedding": counting_from_the_front(_embedding),
}
