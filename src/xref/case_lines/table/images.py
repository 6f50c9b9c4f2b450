"""Convolutions, poolings and resampling, of `paddle.nn.functional`."""

from collections.abc import Sequence
from typing import Any

from xref.case_lines.table.common import Mapped, Rule, Rules, listed, need, number, numbers, to
from xref.case_lines.table.nn import layout
from xref.case_lines.tensor import Tensor

_CHANNELS_FIRST = {1: "NCL", 2: "NCHW", 3: "NCDHW"}
_EMPTY = "with an empty axis other than the batch"
_Margins = list[tuple[int, int]]


def _image_of(x: Tensor, rank: int, data_format: str, resized: bool = False) -> Sequence[int]:
    need(x.ndim == len(data_format) == rank + 2, "of another rank")
    image = x.shape[1:-1] if layout(data_format) == "channels_last" else x.shape[2:]
    # Paddle takes these, which would be invalid cases. It too refuses to resize no pixels.
    need(all(x.shape[1:]) or (resized and not all(image)), _EMPTY)
    return image


def _per_axis(value: Any, rank: int) -> list[int]:
    values = listed(value)
    return values * rank if isinstance(value, int) else values


def _margins(
    padding: Any, image: Sequence[int], kernel: Sequence[int], stride: Any, data_format: str
) -> _Margins:
    """The widths before and after each spatial axis, from any of Paddle's five spellings."""
    rank = len(image)
    if isinstance(padding, str):
        need(padding.upper() in ("SAME", "VALID"), "with this padding")
        totals = [
            max((-(-size // step) - 1) * step + k - size, 0) * (padding.upper() == "SAME")
            for size, k, step in zip(image, kernel, _per_axis(stride, rank), strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]
    widths: list[Any] = _per_axis(padding, rank)
    if isinstance(widths[0], list | tuple):
        batch, *pairs = widths
        channels = pairs.pop(-1 if layout(data_format) == "channels_last" else 0)
        need(not any([*batch, *channels]), "with a padded batch or channels")
        return [(before, after) for before, after in pairs]
    if len(widths) == 2 * rank:
        return list(zip(widths[::2], widths[1::2], strict=True))
    return [(width, width) for width in widths]


def _even(margins: _Margins) -> list[int]:
    need(all(before == after for before, after in margins), "with more padding on one side")
    return [before for before, _ in margins]


def _convolution(rank: int) -> Rule:
    def rule(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        data_format: str = _CHANNELS_FIRST[rank],
    ) -> Mapped:
        image = _image_of(x, rank, data_format)
        need(weight.size, _EMPTY)
        margins = _margins(padding, image, weight.shape[2:], stride, data_format)
        is_same = str(padding).upper() == "SAME"
        need(not is_same or set(listed(dilation)) == {1}, 'with "SAME", which undoes a dilation')
        padding = "same" if is_same and set(listed(stride)) == {1} else _even(margins)
        attrs = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        return to(f"conv{rank}d", x, weight, bias, **attrs, data_format=layout(data_format))

    return rule


def _transposed(rank: int) -> Rule:
    def rule(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
        output_size: Any = None,
        data_format: str = _CHANNELS_FIRST[rank],
    ) -> Mapped:
        image, kernel = _image_of(x, rank, data_format), weight.shape[2:]
        need(weight.size, _EMPTY)
        need(str(padding).upper() != "SAME", 'with "SAME"')
        widths = _even(_margins(padding, image, kernel, stride, data_format))
        if output_size is not None:
            need(not any(listed(output_padding)), "with both output_size and output_padding")
            steps, gaps = _per_axis(stride, rank), _per_axis(dilation, rank)
            least = [
                (size - 1) * step - 2 * width + gap * (k - 1) + 1
                for size, step, width, gap, k in zip(
                    image, steps, widths, gaps, kernel, strict=True
                )
            ]
            sizes = _per_axis(output_size, rank) if isinstance(output_size, int) else output_size
            sizes = numbers(sizes, lambda n: least[n])
            output_padding = [size - low for size, low in zip(sizes, least, strict=True)]
        attrs = {"stride": stride, "padding": widths, "output_padding": output_padding}
        attrs |= {"dilation": dilation, "groups": groups, "data_format": layout(data_format)}
        return to(f"conv_transpose{rank}d", x, weight, bias, **attrs)

    return rule


def _transposed_2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    output_size: Any = None,
    data_format: str = "NCHW",
) -> Mapped:
    """Unlike its siblings, it takes the dilation before the groups."""
    geometry = stride, padding, output_padding, groups, dilation, output_size
    return _transposed(2)(x, weight, bias, *geometry, data_format)


def _windows(
    x: Tensor, rank: int, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool, form: str
) -> dict[str, Any]:
    image, kernel = _image_of(x, rank, form), _per_axis(kernel_size, rank)
    steps = kernel if stride is None else _per_axis(stride, rank)
    widths = _even(_margins(padding, image, kernel, steps, form))
    need(not (ceil_mode and isinstance(padding, str)), "with ceil_mode and a named padding")
    for size, k, step, width in zip(image, kernel, steps, widths, strict=True):
        need(2 * width <= k, "with a padding above half the kernel")
        last = -(-(size + 2 * width - k) // step) * step
        need(not ceil_mode or last < size + width, "with a last window that starts past the image")
    attrs = {"kernel_size": kernel, "stride": steps, "padding": widths, "ceil_mode": ceil_mode}
    return {**attrs, "data_format": layout(form)}


def _max_pool(rank: int) -> Rule:
    def rule(
        x: Tensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = _CHANNELS_FIRST[rank],
    ) -> Mapped:
        attrs = _windows(x, rank, kernel_size, stride, padding, ceil_mode, data_format)
        return to(f"max_pool{rank}d" + "_with_indices" * return_mask, x, **attrs)

    return rule


def _avg_pool(rank: int) -> Rule:
    def rule(
        x: Tensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: int | None = None,
        data_format: str = _CHANNELS_FIRST[rank],
    ) -> Mapped:
        attrs = _windows(x, rank, kernel_size, stride, padding, ceil_mode, data_format)
        attrs |= {"count_include_pad": not exclusive, "divisor_override": divisor_override}
        return to(f"avg_pool{rank}d", x, **attrs)

    return rule


def _adaptive(op: str, rank: int, x: Tensor, output_size: Any, data_format: str) -> Mapped:
    image = _image_of(x, rank, data_format)
    sizes = [number(size, 2) for size in _per_axis(output_size, rank)]
    sizes = [own if size is None else size for size, own in zip(sizes, image, strict=True)]
    return to(op, x, output_size=sizes, data_format=layout(data_format))


def _adaptive_avg_pool(rank: int) -> Rule:
    return lambda x, output_size, data_format=_CHANNELS_FIRST[rank]: _adaptive(
        f"adaptive_avg_pool{rank}d", rank, x, output_size, data_format
    )


def _adaptive_max_pool(rank: int) -> Rule:
    op, data_format = f"adaptive_max_pool{rank}d", _CHANNELS_FIRST[rank]
    return lambda x, output_size, return_mask=False: _adaptive(
        op + "_with_indices" * return_mask, rank, x, output_size, data_format
    )


def _interpolate(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
) -> Mapped:
    mode, data_format = mode.lower(), data_format or _CHANNELS_FIRST[x.ndim - 2]
    image = _image_of(x, x.ndim - 2, data_format, resized=True)
    attrs: dict[str, Any] = {"data_format": layout(data_format)}
    if size is not None:
        attrs["size"] = numbers(size, lambda n: 2 * image[n])
    if isinstance(scale_factor, Tensor):
        attrs["scale_factor"] = numbers(scale_factor, lambda n: 2) * (
            len(image) // scale_factor.size
        )
    elif scale_factor is not None:
        attrs["scale_factor"] = scale_factor
    if align_mode == 1 and mode.endswith("linear") and not align_corners:
        need(["linear", "bilinear", "trilinear"].index(mode) == len(image) - 1, "of another rank")
        return to("interpolate_asymmetric", x, **attrs)
    return to("interpolate", x, **attrs, mode=mode, align_corners=align_corners or None)


def _filled(x: Tensor) -> Tensor:
    need(all(x.shape[1:]), _EMPTY)
    return x


def _on_images(op: str, x: Tensor, data_format: str, **attrs: Any) -> Mapped:
    need(x.ndim == 4 and data_format == "NCHW", "with channels last, or of another rank")
    return to(op, x, **attrs)


def _patches(kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> dict[str, Any]:
    widths = _per_axis(paddings, 2)
    need(len(widths) == 2 or widths[:2] == widths[2:], "with more padding on one side")
    attrs = {"kernel_size": kernel_sizes, "stride": strides, "dilation": dilations}
    return {**attrs, "padding": widths[:2]}


RULES: Rules = {
    **{f"conv{rank}d": _convolution(rank) for rank in (1, 2, 3)},
    **{f"conv{rank}d_transpose": _transposed(rank) for rank in (1, 3)},
    "conv2d_transpose": _transposed_2d,
    **{f"max_pool{rank}d": _max_pool(rank) for rank in (2, 3)},
    **{f"avg_pool{rank}d": _avg_pool(rank) for rank in (2, 3)},
    **{f"adaptive_avg_pool{rank}d": _adaptive_avg_pool(rank) for rank in (2, 3)},
    **{f"adaptive_max_pool{rank}d": _adaptive_max_pool(rank) for rank in (1, 2, 3)},
    "max_pool1d": (
        lambda x, kernel_size, stride=None, padding=0, return_mask=False, ceil_mode=False: (
            _max_pool(1)(x, kernel_size, stride, padding, return_mask, ceil_mode)
        )
    ),
    "avg_pool1d": lambda x, kernel_size, stride=None, padding=0, exclusive=True, ceil_mode=False: (
        _avg_pool(1)(x, kernel_size, stride, padding, ceil_mode, exclusive)
    ),
    "adaptive_avg_pool1d": lambda x, output_size: _adaptive_avg_pool(1)(x, output_size),
    "interpolate": _interpolate,
    "upsample": _interpolate,
    "grid_sample": lambda x, grid, mode="bilinear", padding_mode="zeros", align_corners=True: to(
        "grid_sample",
        _filled(x),
        grid,
        mode=mode,
        padding_mode=padding_mode,
        align_corners=align_corners,
    ),
    "affine_grid": lambda theta, out_shape, align_corners=True: to(
        "affine_grid", theta, size=out_shape, align_corners=align_corners
    ),
    "pixel_shuffle": lambda x, upscale_factor, data_format="NCHW": _on_images(
        "pixel_shuffle", x, data_format, upscale_factor=upscale_factor
    ),
    "pixel_unshuffle": lambda x, downscale_factor, data_format="NCHW": _on_images(
        "pixel_unshuffle", x, data_format, downscale_factor=downscale_factor
    ),
    "channel_shuffle": lambda x, groups, data_format="NCHW": _on_images(
        "channel_shuffle", x, data_format, groups=groups
    ),
    "unfold": lambda x, kernel_sizes, strides=1, paddings=0, dilations=1: to(
        "unfold", _filled(x), **_patches(kernel_sizes, strides, paddings, dilations)
    ),
    "fold": lambda x, output_sizes, kernel_sizes, strides=1, paddings=0, dilations=1: to(
        "fold", x, output_size=output_sizes, **_patches(kernel_sizes, strides, paddings, dilations)
    ),
}
