from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import adaptive_counts, per_axis
from xref_adapters.common.normalization import on_channels, trailing_axes
from xref_adapters.common.pooling import RANKS
from xref_adapters.common.windows import convolution_margins, in_layout
from xref_adapters.onnxruntime_adapter import session
from xref_adapters.onnxruntime_adapter.session import ints, run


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


def _offsets(zero_point: Any, dtype: Any) -> Any:
    """The nodes take their zero point in the quantized dtype."""
    if zero_point is None:
        return None
    need((zero_point.astype(dtype) == zero_point).all())
    return zero_point.astype(dtype)


def _quantize(x: Any, scale: Any, zero_point: Any, *, dtype: str, **layout: int) -> Any:
    attrs: dict[str, Any] = {"output_dtype": session.element_type(dtype), **layout}
    return run("QuantizeLinear", x, scale, _offsets(zero_point, dtype), **attrs)


def _dequantize(x: Any, scale: Any, zero_point: Any, **layout: Any) -> Any:
    return run("DequantizeLinear", x, scale, _offsets(zero_point, x.dtype), **layout)


_WINDOWS: dict[str, Compute] = {
    "avg_pool{}d": _average,
    "max_pool{}d": lambda x, **attrs: _pool("MaxPool", x, **attrs),
    "adaptive_avg_pool{}d": _global("GlobalAveragePool"),
    "adaptive_max_pool{}d": _global("GlobalMaxPool"),
    "conv{}d": _convolve,
    "conv_transpose{}d": _transposed,
}
BINDINGS: Bindings = {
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
    "dequantize_linear": _dequantize,
    "quantize_linear": _quantize,
}
