"""Convolution, pooling and resampling."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import Result, Translations, only, run, several

Sizes = Sequence[int]
_LINEAR = {3: "linear", 4: "bilinear", 5: "trilinear"}


class Window:
    """The attributes that convolution and pooling share."""

    def __init__(
        self,
        x: Array,
        kernel_shape: Sizes,
        strides: Sizes = (),
        dilations: Sizes = (),
        pads: Sizes = (),
        auto_pad: str = "NOTSET",
    ) -> None:
        rank = x.ndim - 2
        self.kernel, self.strides = [*kernel_shape], [*strides] or [1] * rank
        self.dilations = [*dilations] or [1] * rank
        self.spans = [(k - 1) * gap + 1 for k, gap in zip(self.kernel, self.dilations, strict=True)]
        pads = pads if pads and auto_pad in ("NOTSET", "") else [0] * 2 * rank
        self.before, self.after = [*pads[:rank]], [*pads[rank:]]
        if auto_pad.startswith("SAME"):
            totals = [
                max((math.ceil(size / step) - 1) * step + span - size, 0)
                for size, span, step in zip(x.shape[2:], self.spans, self.strides, strict=True)
            ]
            halves = [total // 2 for total in totals], [total - total // 2 for total in totals]
            self.before, self.after = halves if auto_pad == "SAME_UPPER" else halves[::-1]

    @classmethod
    def of_filters(cls, x: Array, w: Array, attributes: dict[str, Any]) -> "Window":
        return cls(x, w.shape[2:], **{n: a for n, a in attributes.items() if n != "kernel_shape"})

    def padded(self, x: Array, value: Any = 0) -> Array:
        widths = [(0, 0), (0, 0), *zip(self.before, self.after, strict=True)]
        return np.pad(x, widths, constant_values=np.array(value, x.dtype))

    def pooling(self, x: Array, ceil_mode: int, fill: Any) -> tuple[Array, dict[str, Any]]:
        """Padding that the catalogue cannot take is written out, if a value can stand for it."""
        fits = all(2 * p <= k for p, k in zip(self.before, self.kernel, strict=True))
        attrs = {"kernel_size": self.kernel, "stride": self.strides, "ceil_mode": bool(ceil_mode)}
        if fits and self.before == self.after:
            return x, {**attrs, "padding": self.before}
        only(fill is not None and not ceil_mode, "its padding is uneven or wide")
        return self.padded(x, fill), attrs


def average_pool(
    x: Array, *, count_include_pad: int = 0, ceil_mode: int = 0, **attributes: Any
) -> Result:
    window, op = Window(x, **attributes), f"avg_pool{x.ndim - 2}d"
    only({*window.dilations} == {1}, "it is dilated")
    if window.before != window.after and not count_include_pad:
        (x, attrs), (ones, _) = (
            window.pooling(y, ceil_mode, 0) for y in (x, np.ones_like(x[:1, :1]))
        )
        total, count = (run(op, y, divisor_override=1, **attrs) for y in (x, ones))
        return run("divide", total, count)
    x, attrs = window.pooling(x, ceil_mode, 0 if count_include_pad else None)
    return run(op, x, count_include_pad=bool(count_include_pad), **attrs)


def _max_pool(
    x: Array, *, storage_order: int = 0, ceil_mode: int = 0, **attributes: Any
) -> list[Result | None]:
    window, op = Window(x, **attributes), f"max_pool{x.ndim - 2}d"
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -math.inf
    padded, attrs = window.pooling(x, ceil_mode, lowest)
    values = run(op, padded, dilation=window.dilations, **attrs)
    if storage_order or padded is not x:
        return [values, None]
    # ONNX's indices count through the batch and the channels too.
    starts = np.arange(math.prod(x.shape[:2]), dtype=np.int64) * math.prod(x.shape[2:])
    _, indices = several(2, f"{op}_with_indices", x, dilation=window.dilations, **attrs)
    return [values, run("add", indices, starts.reshape(*x.shape[:2], *[1] * (x.ndim - 2)))]


def _lp_pool(x: Array, *, p: int = 2, ceil_mode: int = 0, **attributes: Any) -> Result:
    window = Window(x, **attributes)
    only({*window.dilations} == {1}, "it is dilated")
    only(not (ceil_mode and any(window.after)), "it has both padding and ceil_mode")
    attrs = {"kernel_size": window.kernel, "stride": window.strides, "ceil_mode": bool(ceil_mode)}
    return run(f"lp_pool{x.ndim - 2}d", window.padded(np.abs(x)), norm_type=p, **attrs)


def conv(
    x: Array, w: Array, b: Array | None = None, *, group: int = 1, **attributes: Any
) -> Result:
    window = Window.of_filters(x, w, attributes)
    x, padding = (x, window.before) if window.before == window.after else (window.padded(x), 0)
    attrs = {"stride": window.strides, "padding": padding, "dilation": window.dilations}
    return run(f"conv{x.ndim - 2}d", x, w, b, groups=group, **attrs)


def _conv_transpose(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    group: int = 1,
    output_padding: Sizes = (),
    output_shape: Sizes = (),
    **attributes: Any,
) -> Result:
    is_stated = not (output_shape or attributes.get("auto_pad", "").startswith("SAME"))
    only(is_stated, "its padding follows from its output's shape")
    window, op = (
        Window.of_filters(x, w, attributes),
        f"conv_transpose{x.ndim - 2}d",
    )
    attrs = {"stride": window.strides, "dilation": window.dilations, "groups": group}
    attrs["output_padding"] = [*output_padding] or 0
    if window.before == window.after:
        return run(op, x, w, b, padding=window.before, **attrs)
    cuts = [-n for pair in [*zip(window.before, window.after, strict=True)][::-1] for n in pair]
    return run("pad", run(op, x, w, b, **attrs), pad=cuts)


def _col2im(
    x: Array,
    image: Array,
    block: Array,
    *,
    strides: Any = 1,
    dilations: Any = 1,
    pads: Sizes = (0, 0, 0, 0),
) -> Result:
    only(len(image) == 2 and pads[:2] == pads[2:], "it is not 2-D, or its padding is uneven")
    attrs = {"stride": strides, "dilation": dilations, "padding": [*pads[:2]]}
    return run("fold", x, output_size=image.tolist(), kernel_size=block.tolist(), **attrs)


def _resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    extrapolation_value: float = 0.0,  # only for tf_crop_and_resize
    exclude_outside: int = 0,
    antialias: int = 0,
    keep_aspect_ratio_policy: str = "stretch",
    axes: Sizes = (),
) -> Result:
    is_plain = not (antialias or exclude_outside) and keep_aspect_ratio_policy == "stretch"
    only(is_plain and (mode != "cubic" or cubic_coeff_a == -0.75), "the catalogue lacks its filter")
    shape, factors, by_size = np.array(x.shape), np.ones(x.ndim), sizes is not None and sizes.size
    counts, chosen = shape.astype(np.float64), [*axes] or [*range(x.ndim)]
    if by_size:
        counts[chosen] = sizes
        factors = counts / shape
    else:
        factors[chosen] = scales
        counts = factors * shape
    only((factors[:2] == 1).all(), "it resizes the batch or the channels")
    # A scale such as 1/3 is rounded, and then the size depends on how the product is rounded.
    only(by_size or (counts.astype(np.float32) // 1 == counts // 1).all(), "its size is open")
    grid = coordinate_transformation_mode
    if grid == "pytorch_half_pixel" and (counts[2:] >= 2).all():
        grid = "half_pixel"
    if nearest_mode == "round_prefer_floor" and not (factors % 1).any():  # so there are no ties
        nearest_mode = "round_prefer_ceil"
    name = {
        ("nearest", "asymmetric", "floor"): "nearest",
        ("nearest", "half_pixel", "round_prefer_ceil"): "nearest-exact",
        ("linear", "half_pixel", None): _LINEAR.get(x.ndim),
        ("linear", "align_corners", None): _LINEAR.get(x.ndim),
        ("cubic", "half_pixel", None): "bicubic",
        ("cubic", "align_corners", None): "bicubic",
    }.get((mode, grid, nearest_mode if mode == "nearest" else None))
    corners = grid == "align_corners"
    # With corners aligned, ONNX scales by the output's size before that is cut to an integer.
    only(name and not (corners and (counts % 1).any()), "the catalogue lacks its grid")
    target = (
        {"size": [*map(int, counts[2:])]} if by_size else {"scale_factor": factors[2:].tolist()}
    )
    if mode == "nearest" and x.dtype.kind in "iub" and x.itemsize <= 2:  # float32 holds them
        return run(
            "cast",
            run("interpolate", x.astype(np.float32), mode=name, **target),
            dtype=x.dtype.name,
        )
    return run("interpolate", x, mode=name, align_corners=corners or None, **target)


def _upsample(x: Array, scales: Array, *, mode: str = "nearest") -> Result:
    grid: dict[str, Any] = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return _resize(x, None, scales, mode=mode, **grid)


def _grid_sample(
    x: Array, grid: Array, *, mode: str = "linear", align_corners: int = 0, **attrs: Any
) -> Result:
    only("cubic" not in mode, "the catalogue lacks its filter")
    name = "bilinear" if mode == "linear" else mode
    return run("grid_sample", x, grid, mode=name, align_corners=bool(align_corners), **attrs)


NODES: Translations = {
    "AffineGrid": lambda theta, size, align_corners=0: run(
        "affine_grid", theta, size=size.tolist(), align_corners=bool(align_corners)
    ),
    "AveragePool": average_pool,
    "Col2Im": _col2im,
    "Conv": conv,
    "ConvTranspose": _conv_transpose,
    "GlobalAveragePool": lambda x: run(f"adaptive_avg_pool{x.ndim - 2}d", x, output_size=1),
    "GlobalLpPool": lambda x, p=2: run(
        "vector_norm", x, axis=[*range(2, x.ndim)], keepdims=True, ord=p
    ),
    "GlobalMaxPool": lambda x: run(f"adaptive_max_pool{x.ndim - 2}d", x, output_size=1),
    "GridSample": _grid_sample,
    "LpPool": _lp_pool,
    "MaxPool": _max_pool,
    "Resize": _resize,
    "Upsample": _upsample,
}
