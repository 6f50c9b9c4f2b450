"""Convolutions, pools and resampling."""

from typing import Any

from xref.base.graph import Symbol
from xref_adapters.torch_adapter.tracing.aten.call import Call, Rule, Rules, direct, each

_RANKS = (1, 2, 3)
_GEOMETRY = "stride padding dilation groups"
_POOL = "kernel_size stride padding ceil_mode"
_AVERAGE, _MAXIMUM = f"{_POOL} count_include_pad divisor_override", f"{_POOL} dilation"
_UPSAMPLINGS = {
    **{f"upsample_nearest{rank}d": "nearest" for rank in _RANKS},
    **{f"_upsample_nearest_exact{rank}d": "nearest-exact" for rank in _RANKS},
    "upsample_linear1d": "linear",
    "upsample_bilinear2d": "bilinear",
    "upsample_trilinear3d": "trilinear",
    "upsample_bicubic2d": "bicubic",
}


def _geometry(call: Call, names: str) -> dict[str, Any]:
    """ATen takes a list of one value for every axis, and an empty one for the default."""
    given = call.attrs(names).items()
    return {
        name: value[0] if isinstance(value, list) and len(value) == 1 else value
        for name, value in given
        if value not in (None, [])
    }


def _windowed(op: str, attrs: str, tensors: str = "self") -> Rule:
    return lambda call: call.nodes(op, call.promoted(tensors)[0], **_geometry(call, attrs))


def _convolution_of(call: Call) -> tuple[str, dict[str, Any]]:
    rank = len(call["weight"].shape) - 2
    if call["transposed"]:
        return f"conv_transpose{rank}d", _geometry(call, f"{_GEOMETRY} output_padding")
    return f"conv{rank}d", _geometry(call, _GEOMETRY)


def _convolution(call: Call) -> Any:
    op, attrs = _convolution_of(call)
    return call.node(op, call.promoted("input weight bias")[0], **attrs)


def _convolution_backward(call: Call) -> Any:
    op, attrs = _convolution_of(call)
    grad = call["grad_output"]
    inputs = [call["input"], call["weight"], call.graph.full(0, grad.dtype, grad.shape[1:2])]
    results = [(x.shape, x.dtype) for x in inputs]
    return call.graph.call(f"{op}_backward", [grad, *inputs], attrs, *results)


def _pool_backward(op: str, attrs: str) -> Rule:
    return _windowed(f"{op}_backward", attrs, "grad_output self")


def _adaptive_backward(rank: int) -> Rule:
    def rule(call: Call) -> Any:
        grad, op = call["grad_output"], f"adaptive_avg_pool{rank}d_backward"
        return call.node(op, [grad, call["self"]], output_size=[*grad.shape[-rank:]])

    return rule


def _max_pool_backward(call: Call) -> Any:
    """Each gradient is added at its index, which counts through one channel."""
    graph, shape, grad = call.graph, call.shape, call["grad_output"]

    def flat(x: Symbol) -> Symbol:
        return graph.reshape(x, (*x.shape[:-2], x.shape[-2] * x.shape[-1]))

    zeros = flat(graph.full(0, call.dtype, shape))
    inputs = [zeros, flat(call["indices"]), flat(grad)]
    (summed,) = graph.call("scatter_add", inputs, {"axis": -1}, (zeros.shape, call.dtype))
    return graph.reshape(summed, shape)


def _upsample(mode: str) -> Rule:
    def rule(call: Call) -> Any:
        if call.dtype == "uint8" and "nearest" not in mode:
            return NotImplemented
        scales = call["scale_factors"] or [
            value for name, value in call.arguments.items() if name.startswith("scales")
        ]
        size = [*call.shape[2:]]
        attrs = {"size": size}
        if scales and None not in scales:
            if size != [int(n * s) for n, s in zip(call.x.shape[2:], scales, strict=True)]:
                return NotImplemented
            attrs = {"scale_factor": scales}
        corners = call["align_corners"] or None
        return call.node("interpolate", [call.x], **attrs, mode=mode, align_corners=corners)

    return rule


def _grid_sample(call: Call) -> Any:
    mode = ("bilinear", "nearest", "bicubic")[call["interpolation_mode"]]
    if mode == "bicubic":
        return NotImplemented
    padding = ("zeros", "border", "reflection")[call["padding_mode"]]
    return direct("grid_sample", "input grid", "align_corners", mode=mode, padding_mode=padding)(
        call
    )


RULES: Rules = {
    **{
        name.format(rank): _windowed(name.format(rank), attrs, tensors)
        for name, attrs, tensors in [
            ("conv{}d", _GEOMETRY, "input weight bias"),
            ("conv_transpose{}d", f"{_GEOMETRY} output_padding", "input weight bias"),
            ("avg_pool{}d", _AVERAGE, "self"),
            ("max_pool{}d", _MAXIMUM, "self"),
            ("max_pool{}d_with_indices", _MAXIMUM, "self"),
            ("adaptive_avg_pool{}d", "output_size", "self"),
        ]
        for rank in _RANKS
    },
    **{
        f"adaptive_max_pool{rank}d": _windowed(
            f"adaptive_max_pool{rank}d_with_indices", "output_size"
        )
        for rank in _RANKS
    },
    **{f"_adaptive_avg_pool{n}d": _windowed(f"adaptive_avg_pool{n}d", "output_size") for n in "23"},
    **{f"_adaptive_avg_pool{rank}d_backward": _adaptive_backward(rank) for rank in (2, 3)},
    **{f"avg_pool{n}d_backward": _pool_backward(f"avg_pool{n}d", _AVERAGE) for n in "23"},
    "max_pool2d_with_indices_backward": _max_pool_backward,
    **each("convolution _convolution", _convolution),
    "convolution_backward": _convolution_backward,
    "im2col": _windowed("unfold", "kernel_size dilation padding stride"),
    "col2im": _windowed("fold", "output_size kernel_size dilation padding stride"),
    **{name: _upsample(mode) for name, mode in _UPSAMPLINGS.items()},
    **each("grid_sampler grid_sampler_2d grid_sampler_3d", _grid_sample),
    "affine_grid_generator": direct("affine_grid", "theta", "size align_corners"),
}
