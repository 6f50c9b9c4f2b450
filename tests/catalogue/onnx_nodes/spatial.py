import math

import numpy as np

from onnx_nodes import NotInCatalogue


def only(condition):
    if not condition:
        raise NotInCatalogue


def margins(sizes, kernel, strides, dilations, pads=None, auto_pad="NOTSET"):
    """The padding before each spatial axis, and that after it."""
    if not auto_pad.startswith("SAME"):
        pads = pads or [0] * 2 * len(sizes)
        return pads[: len(sizes)], pads[len(sizes) :]
    totals = [
        max((math.ceil(size / step) - 1) * step + (k - 1) * gap + 1 - size, 0)
        for size, k, step, gap in zip(sizes, kernel, strides, dilations, strict=True)
    ]
    halves = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return halves if auto_pad == "SAME_UPPER" else halves[::-1]


def padded(x, before, after):
    return np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)])


def pooling(x, kernel_shape, strides=None, dilations=None, ceil_mode=0, **padding):
    ones = [1] * len(kernel_shape)
    before, after = margins(
        x.shape[2:], kernel_shape, strides or ones, dilations or ones, **padding
    )
    only(before == after and all(2 * p <= k for p, k in zip(before, kernel_shape, strict=True)))
    window = {"kernel_size": kernel_shape, "stride": strides or ones, "padding": before}
    return {**window, "dilation": dilations or ones, "ceil_mode": bool(ceil_mode)}


def average_pool(run, x, count_include_pad=0, **attributes):
    attrs = pooling(x, **attributes)
    only(set(attrs.pop("dilation")) == {1})
    return run(f"avg_pool{x.ndim - 2}d", x, count_include_pad=bool(count_include_pad), **attrs)


def max_pool(run, x, storage_order=0, **attributes):
    # ONNX's indices count through the batch and the channels too.
    indexed = x.shape[:2] == (1, 1) and not storage_order
    return run(f"max_pool{x.ndim - 2}d" + "_with_indices" * indexed, x, **pooling(x, **attributes))


def lp_pool(run, x, p=2, **attributes):
    attrs = pooling(x, **attributes)
    margin = attrs.pop("padding")
    only(set(attrs.pop("dilation")) == {1})
    return run(f"lp_pool{x.ndim - 2}d", padded(np.abs(x), margin, margin), norm_type=p, **attrs)


def conv(run, x, w, b=None, *, kernel_shape=None, strides=None, dilations=None, group=1, **padding):
    strides, dilations = (given or [1] * (x.ndim - 2) for given in (strides, dilations))
    before, after = margins(x.shape[2:], w.shape[2:], strides, dilations, **padding)
    if before != after:
        x, before = padded(x, before, after), 0
    attrs = {"stride": strides, "padding": before, "dilation": dilations, "groups": group}
    return run(f"conv{x.ndim - 2}d", x, w, b, **attrs)


def conv_transpose(run, x, w, b=None, *, strides=1, dilations=1, pads=(0, 0), group=1, **others):
    rank, half = x.ndim - 2, len(pads) // 2
    only(others.keys() <= {"output_padding", "kernel_shape"} and pads[:half] == pads[half:])
    attrs = {"stride": strides, "padding": pads[:half], "dilation": dilations, "groups": group}
    extra = others.get("output_padding", 0)
    return run(f"conv_transpose{rank}d", x, w, b, output_padding=extra, **attrs)


def col2im(run, x, image, block, strides=1, dilations=1, pads=(0, 0, 0, 0)):
    only(len(image) == 2 and pads[:2] == pads[2:])
    attrs = {"stride": strides, "dilation": dilations, "padding": pads[:2]}
    return run("fold", x, output_size=image.tolist(), kernel_size=block.tolist(), **attrs)


def batch_norm(run, x, scale, bias, mean, var, epsilon=1e-5, momentum=0.9, training_mode=0):
    attrs = {"eps": epsilon, "momentum": 1 - momentum, "training": bool(training_mode)}
    outputs = run("batch_norm", x, mean, var, scale, bias, **attrs)
    return outputs[:2] if training_mode else outputs  # its running variance divides by n


def standardized(run, x, axes=(0, 2, 3), epsilon=1e-9):
    only(epsilon < 1e-6)  # it is added to the deviation, and ours to the variance
    last = range(-len(axes), 0)
    moved = np.moveaxis(x, axes, last)
    shape = list(moved.shape[last[0] :])
    result = run("layer_norm", moved, normalized_shape=shape, eps=epsilon**2)
    return np.moveaxis(result, last, axes)


def trailing_norm(name):
    def translate(run, x, *affine, axis=-1, epsilon=1e-5):
        return run(name, x, *affine, normalized_shape=list(x.shape[axis:]), eps=epsilon)

    return translate


def resize(run, x, roi=None, scales=None, sizes=None, *, mode="nearest", **attributes):
    transform = attributes.pop("coordinate_transformation_mode", "half_pixel")
    rounding = attributes.pop("nearest_mode", "round_prefer_floor") if mode == "nearest" else None
    only(not attributes)
    name = {
        ("nearest", "asymmetric", "floor"): "nearest",
        ("nearest", "half_pixel", "round_prefer_ceil"): "nearest-exact",
        ("linear", "half_pixel", None): "bilinear",
        ("linear", "align_corners", None): "bilinear",
        ("cubic", "half_pixel", None): "bicubic",
        ("cubic", "align_corners", None): "bicubic",
    }.get((mode, transform, rounding))
    corners = transform == "align_corners"
    # With corners aligned, ONNX scales by the output's size before that is cut to an integer.
    only(name and not (corners and scales is not None and (scales * x.shape % 1).any()))
    target = (
        {"scale_factor": scales[2:].tolist()} if sizes is None else {"size": sizes[2:].tolist()}
    )
    return run("interpolate", x, mode=name, align_corners=corners, **target)


def grid_sample(run, x, grid, mode="linear", align_corners=0, **attrs):
    only(mode != "cubic")
    name = "bilinear" if mode == "linear" else mode
    return run("grid_sample", x, grid, mode=name, align_corners=bool(align_corners), **attrs)


def each_parameter(name, tensors, run, given, **attrs):
    """ONNX lists all parameters, then all gradients, then each kind of state."""
    count = len(given) // tensors
    steps = [run(name, *given[first::count], **attrs) for first in range(count)]
    return [output for kind in zip(*steps, strict=True) for output in kind]


def momentum(run, rate, count, *given, alpha, beta, mode, norm_coefficient):
    attrs = {
        "momentum": alpha,
        "dampening": 1 - beta if count else 0,
        "nesterov": mode != "standard",
    }
    return each_parameter(
        "sgd_step", 3, run, given, lr=float(rate), weight_decay=norm_coefficient, **attrs
    )


def adagrad(run, rate, count, *given, decay_factor, epsilon, norm_coefficient):
    attrs = {"lr_decay": decay_factor, "eps": epsilon, "weight_decay": norm_coefficient}
    return each_parameter(
        "adagrad_step", 3, run, given, lr=float(rate), step=int(count) + 1, **attrs
    )


def adam(run, rate, count, *given, alpha, beta, norm_coefficient, epsilon=1e-6):
    only(count == 0)  # which asks for no bias correction, as after very many steps
    attrs = {"beta1": alpha, "beta2": beta, "eps": epsilon, "weight_decay": norm_coefficient}
    return each_parameter("adam_step", 4, run, given, lr=float(rate), step=10**9, **attrs)


NODES = {
    "AveragePool": average_pool,
    "MaxPool": max_pool,
    "LpPool": lp_pool,
    "GlobalAveragePool": lambda run, x: run(f"adaptive_avg_pool{x.ndim - 2}d", x, output_size=1),
    "GlobalMaxPool": lambda run, x: run(f"adaptive_max_pool{x.ndim - 2}d", x, output_size=1),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "Col2Im": col2im,
    "BatchNormalization": batch_norm,
    "LayerNormalization": trailing_norm("layer_norm"),
    "RMSNormalization": trailing_norm("rms_norm"),
    "GroupNormalization": lambda run, *inputs, **attrs: run("group_norm", *inputs, **attrs),
    "InstanceNormalization": lambda run, *inputs, **attrs: run("instance_norm", *inputs, **attrs),
    "MeanVarianceNormalization": standardized,
    "LpNormalization": lambda run, x, axis=-1, p=2: run("normalize", x, axis=axis, p=p),
    "LRN": lambda run, x, bias=1.0, **attrs: run("local_response_norm", x, k=bias, **attrs),
    "Resize": resize,
    "Upsample": lambda run, x, scales, mode: run(
        "interpolate", x, scale_factor=scales[2:].tolist(), mode=mode
    ),
    "GridSample": grid_sample,
    "AffineGrid": lambda run, theta, size, align_corners=0: run(
        "affine_grid", theta, size=size.tolist(), align_corners=bool(align_corners)
    ),
    "Momentum": momentum,
    "Adagrad": adagrad,
    "Adam": adam,
}
