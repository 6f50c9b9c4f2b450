from functools import partial
from typing import Any

from mindspore import ops

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import adaptive_counts, per_axis
from xref_adapters.common.windows import Pooling, convolution_margins, in_layout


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
