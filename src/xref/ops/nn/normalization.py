"""Normalization layers."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.numerics.mistakes import Cause, Mistake
from xref.numerics.moments import about_mean, root_with
from xref.numerics.value import check_size
from xref.ops.common.derivatives import gradient_conventions
from xref.ops.common.reducing import as_rows, powers_to_sum
from xref.ops.common.registers import complement, register_dtype
from xref.ops.common.tilings import image_labels
from xref.ops.common.windows import DataFormat, has_channels_last
from xref.records.kinds import Kind
from xref.spec import Array, Example, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import PROPAGATED
from xref.spec.answer import Latitude
from xref.spec.checks import axes_of, require
from xref.spec.operator import Convention
from xref.spec.signature import Axis, Sizes
from xref.spec.tiling import Part, Spans, Tiling, along_axis, numbered

FAMILY = "normalization"
_IMAGES, _IMAGES_LAST, _CHANNELS = (2, 6, 3, 5), (2, 3, 5, 6), (6,)
_UNBIASED = Mistake(Cause.ATTRIBUTE, "The variance divides by n - 1, not by n.")
_normalizing = partial(operator, PROPAGATED, nonfinite=Latitude.LIMIT)


def _trailing_axes(x: Any, normalized_shape: Sizes | None, *affine: Any) -> list[int]:
    given = [tensor.shape for tensor in affine if tensor is not None]
    if normalized_shape is None:
        shape = given[0] if given else x.shape[-1:]
    else:
        shape = tuple([normalized_shape] if isinstance(normalized_shape, int) else normalized_shape)
    require(shape and x.shape[-len(shape) :] == shape, f"x's shape must end in {list(shape)}")
    require(all(s == shape for s in given), f"weight and bias must have the shape {list(shape)}")
    return list(range(x.ndim - len(shape), x.ndim))


def _by_rows(x: Array, *affine: Array | None, **attrs: Any) -> Tiling:
    axes = _trailing_axes(x, attrs.get("normalized_shape"), *affine)
    labels = ["row", None] if x.ndim == 2 and len(axes) == 1 else numbered(x.ndim, but=axes)
    return Tiling([labels], [labels])


def _by_rows_of_both(x1: Array, x2: Array, weight: Array, **attrs: Any) -> Tiling:
    tiling = _by_rows(x1, weight)
    return replace(tiling, inputs=[*tiling.inputs] * 2)


def _by_channels(x: Array, *others: Array | None, **attrs: Any) -> Tiling:
    labels = image_labels(x.ndim, x.ndim - 2, attrs["data_format"])
    labels = [None, *labels[1:]] if attrs["training"] else labels
    return Tiling([labels, *[["channel"]] * 4], [labels, ["channel"]])


def _by_groups(x: Array, *affine: Array | None, **attrs: Any) -> Tiling:
    labels = image_labels(x.ndim, x.ndim - 2, attrs["data_format"])
    tiling = Tiling([labels, ["channel"], ["channel"]], [labels])
    if "num_groups" not in attrs:
        return tiling

    def adjust(part: Part, spans: Spans) -> Part:
        span = spans.get("channel")
        return part.with_attrs(num_groups=span.stop - span.start) if span else part

    return replace(tiling, lengths={"channel": attrs["num_groups"]}, adjust=adjust)


def _by_images(x: Array, *, size: int, data_format: DataFormat, **attrs: Any) -> Tiling:
    labels = image_labels(x.ndim, x.ndim - 2, data_format, channel=None)
    return Tiling([labels], [labels], x.size * min(size, max(x.shape)))


def _standardized(x: Value, axes: list[int], eps: float) -> Value:
    mean = m.mean(x, axes, keepdims=True)
    centred, count = x - mean, x.size // max(mean.size, 1)
    squares = about_mean((centred * centred).sum(axes, keepdims=True), x, mean, axes)
    root = root_with(eps, squares / (count - 1 if m.mistaken(_UNBIASED) else m.divisor(count)))
    # Kernels also form x / root - mean / root: two terms of the mean's size.
    return m.through(centred, Value(mean.data * math.sqrt(2))) / root


def _affine(x: Value, weight: Value | None, bias: Value | None) -> Value:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias


@_normalizing(
    [
        Sample((5, 35), (35,), (35,)),
        Sample((5, 35)),
        Sample((3, 9, 4), (9, 4), normalized_shape=[9, 4], eps=0.25),
        Sample((5, 35), None, (35,)),
        Sample((0, 3)).edge("empty batch"),
        Sample((2, 4099)).edge("long rows"),
        Sample((5, 35), normalized_shape=[4]).invalid("a normalized_shape that is not x's"),
    ],
    examples=[Example([1.0, 3.0], [2.0, 2.0], [0.5, 0.5], eps=0.0, gives=[-1.5, 2.5])],
    tiling=_by_rows,
    long=lambda n, data: Sample(data(8, n), (n,), (n,)),
)
def layer_norm(
    x: Value,
    weight: Value | None = None,
    bias: Value | None = None,
    *,
    normalized_shape: Sizes | None = None,
    eps: float = 1e-5,
) -> Value:
    """(x - mean) / sqrt(variance + eps) * weight + bias over the trailing axes of normalized_shape,
    which defaults to the weight's shape or else the last axis. The variance divides by n."""
    axes = _trailing_axes(x, normalized_shape, weight, bias)
    return _affine(_standardized(x, axes, eps), weight, bias)


def _channel_axis(x: Value, data_format: DataFormat, least_rank: int) -> int:
    require(x.ndim >= least_rank, f"x must have at least {least_rank} axes, not {x.ndim}")
    return x.ndim - 1 if has_channels_last(data_format, x.ndim - 2) else 1


def _per_channel(x: Value, axis: int, **tensors: Value | None) -> list[Value | None]:
    """The tensors in a shape that broadcasts along x's channels."""
    channels = x.shape[axis]
    for name, tensor in tensors.items():
        fits = tensor is None or tensor.shape == (channels,)
        require(fits, f"{name} must have the shape [{channels}]")
    shape = (channels, *[1] * (x.ndim - axis - 1))
    return [None if tensor is None else tensor.reshape(*shape) for tensor in tensors.values()]


def _batch_norm(
    x: Value,
    running_mean: Value | None,
    running_var: Value | None,
    weight: Value | None,
    bias: Value | None,
    training: bool,
    momentum: float,
    eps: float,
    data_format: DataFormat,
    unbiased: bool,
) -> list[Value]:
    axis = _channel_axis(x, data_format, least_rank=2)
    mean, variance = _per_channel(x, axis, running_mean=running_mean, running_var=running_var)
    affine = _per_channel(x, axis, weight=weight, bias=bias)
    require((mean is None) == (variance is None), "running_mean and running_var go together")
    if not training:
        require(mean is not None, "running_mean and running_var are needed unless training")
        assert mean is not None and variance is not None
        # As a sum of two terms, because kernels scale x and the mean before they subtract.
        centred = m.stack([x, -mean.broadcast_to(x.shape)]).sum(0)
        return [_affine(m.through(centred, abs(x) + abs(mean)) / root_with(eps, variance), *affine)]
    others = [n for n in range(x.ndim) if n != axis]
    count = math.prod(x.shape[n] for n in others)
    require(count != 1, "training needs more than one value per channel")
    result = _affine(_standardized(x, others, eps), *affine)
    if running_mean is None or running_var is None:
        return [result]
    if not count:
        return [result, running_mean, running_var]
    squares = m.square(x - m.mean(x, others, keepdims=True)).sum(others)
    pairs = (running_mean, m.mean(x, others)), (running_var, squares / (count - unbiased))
    return [result, *(old * complement(momentum) + new * momentum for old, new in pairs)]


@_normalizing(
    [
        Sample(_IMAGES, *[_CHANNELS] * 4),
        Sample(_IMAGES, None, None, _CHANNELS, _CHANNELS, training=True),
        Sample(_IMAGES, *[_CHANNELS] * 4, training=True, momentum=0.25, eps=0.25),
        Sample(_IMAGES_LAST, _CHANNELS, _CHANNELS, data_format="channels_last"),
        Sample((5, 35), training=True),
        Sample((0, 6, 3, 5), _CHANNELS, _CHANNELS).edge("empty batch"),
        Sample((4099, 2), training=True).edge("a long batch"),
        Sample(_IMAGES, (5,), (5,)).invalid("statistics of another length"),
        Sample((1, 6), training=True).invalid("training on one value"),
    ],
    domain={"running_var": (0.25, 4)},
    conventions=[
        Convention(
            Kind.BIASED_VARIANCE,
            "running_var takes in the variance that divides by n",
            partial(_batch_norm, unbiased=False),
        )
    ],
    examples=[
        Example([[7.0]], [1.0], [3.0], [2.0], [0.5], eps=1.0, gives=[[6.5]]),
        Example(
            [[1.0], [5.0]],
            [1.0],
            [4.0],
            training=True,
            momentum=0.25,
            eps=12.0,
            gives=([[-0.5], [0.5]], [1.5], [5.0]),
        ),
    ],
    tiling=_by_channels,
    long=lambda n, data: Sample(data(n, 8), training=True),
)
def batch_norm(
    x: Value,
    running_mean: Value | None = None,
    running_var: Value | None = None,
    weight: Value | None = None,
    bias: Value | None = None,
    *,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    data_format: DataFormat = "channels_first",
) -> list[Value]:
    """(x - mean) / sqrt(variance + eps) * weight + bias for each channel, with the running
    statistics or, in training, the batch's own. Training also returns any running statistics it is
    given, moved by momentum towards the batch's mean and its variance that divides by n - 1."""
    tensors = x, running_mean, running_var, weight, bias
    return _batch_norm(*tensors, training, momentum, eps, data_format, unbiased=True)


def _in_groups(
    x: Value, weight: Value | None, bias: Value | None, axis: int, groups: int, eps: float
) -> Value:
    first = x.moveaxis(axis, 1)
    grouped = first.reshape(x.shape[0], groups, math.prod(first.shape[1:]) // groups)
    result = _standardized(grouped, [2], eps).reshape(*first.shape).moveaxis(1, axis)
    return _affine(result, *_per_channel(x, axis, weight=weight, bias=bias))


@_normalizing(
    [
        Sample(_IMAGES, _CHANNELS, _CHANNELS, num_groups=2),
        Sample(_IMAGES, num_groups=1, eps=0.25),
        Sample(_IMAGES_LAST, _CHANNELS, num_groups=3, data_format="channels_last"),
        Sample((5, 35), num_groups=5),
        Sample((0, 6, 3, 5), num_groups=2).edge("empty batch"),
        Sample((1, 2, 4099), num_groups=1).edge("a large group"),
        Sample(_IMAGES, num_groups=4).invalid("groups that do not divide the channels"),
    ],
    examples=[Example([[1.0, 5.0, 2.0, 2.0]], num_groups=2, eps=12.0, gives=[[-0.5, 0.5, 0, 0]])],
    tiling=_by_groups,
    long=lambda n, data: Sample(data(2, 4, n), num_groups=4),
)
def group_norm(
    x: Value,
    weight: Value | None = None,
    bias: Value | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
    data_format: DataFormat = "channels_first",
) -> Value:
    """(x - mean) / sqrt(variance + eps) over each sample's groups of neighbouring channels, then
    times weight plus bias for each channel. The variance divides by n."""
    axis = _channel_axis(x, data_format, least_rank=2)
    require(
        num_groups > 0 and x.shape[axis] % num_groups == 0, "num_groups must divide the channels"
    )
    return _in_groups(x, weight, bias, axis, num_groups, eps)


@_normalizing(
    [
        Sample(_IMAGES, _CHANNELS, _CHANNELS),
        Sample(_IMAGES, eps=0.25),
        Sample(_IMAGES_LAST, _CHANNELS, data_format="channels_last"),
        Sample((0, 6, 3, 5)).edge("empty batch"),
        Sample((1, 2, 4099)).edge("long rows"),
        Sample(_IMAGES, (5,)).invalid("a weight of another length"),
    ],
    aliases=["instance_normalization"],
    examples=[Example([[[1.0, 5.0]]], [4.0], [1.0], eps=12.0, gives=[[[-1, 3]]])],
    tiling=_by_groups,
    long=lambda n, data: Sample(data(2, 4, n)),
)
def instance_norm(
    x: Value,
    weight: Value | None = None,
    bias: Value | None = None,
    *,
    eps: float = 1e-5,
    data_format: DataFormat = "channels_first",
) -> Value:
    """(x - mean) / sqrt(variance + eps) * weight + bias over the spatial axes of each channel of
    each sample. The variance divides by n."""
    axis = _channel_axis(x, data_format, least_rank=3)
    area = math.prod(size for n, size in enumerate(x.shape) if n not in (0, axis))
    require(area != 1, "a channel needs more than one element")
    return _in_groups(x, weight, bias, axis, max(x.shape[axis], 1), eps)


def _root_mean_square(x: Value, axes: list[int], eps: float) -> Value:
    return root_with(eps, m.mean(x * x, axes, keepdims=True))


def _machine_epsilon(dtype: str) -> float:
    return 2 * dtypes.format_of(dtype).roundoff


def _rms_norm_with_own_epsilon(x: Value, weight: Value | None, **attrs: Any) -> Any:
    eps = _machine_epsilon(m.dtype()) if attrs["eps"] is None else attrs["eps"]
    return rms_norm.formula(x, weight, **{**attrs, "eps": eps})


@_normalizing(
    [
        Sample((5, 35), (35,), eps=1e-6),
        Sample((5, 35)),
        Sample((3, 9, 4), (9, 4), normalized_shape=[9, 4], eps=0.25),
        Sample((0, 3)).edge("empty batch"),
        Sample((2, 4099), eps=1e-6).edge("long rows"),
        Sample((5, 35), normalized_shape=[4]).invalid("a normalized_shape that is not x's"),
    ],
    conventions=[
        Convention(
            Kind.DEFAULT_EPSILON,
            "eps defaults to the machine epsilon of a 16-bit dtype itself",
            _rms_norm_with_own_epsilon,
            dtypes=["float16", "bfloat16"],
        )
    ],
    aliases=["rms_normalization"],
    examples=[Example([1.0, -7.0], [10.0, 5.0], eps=0.0, gives=[2, -7])],
    tiling=_by_rows,
    long=lambda n, data: Sample(data(8, n), (n,), eps=1e-6),
)
def rms_norm(
    x: Value,
    weight: Value | None = None,
    *,
    normalized_shape: Sizes | None = None,
    eps: float | None = None,
) -> Value:
    """x / sqrt(mean(x^2) + eps) * weight over the trailing axes of normalized_shape, which defaults
    as in layer_norm. eps defaults to float32's machine epsilon, or float64's for that dtype."""
    axes = _trailing_axes(x, normalized_shape, weight)
    eps = _machine_epsilon(register_dtype()) if eps is None else eps
    return _affine(x / _root_mean_square(x, axes, eps), weight, None)


@_normalizing(
    [
        Sample((5, 35), (5, 35), (35,)),
        Sample((3, 9, 4), (3, 9, 4), (9, 4), eps=0.25),
        Sample((0, 3), (0, 3), (3,)).edge("empty batch"),
        Sample((5, 35), (5, 35), (4,)).invalid("a weight of another length"),
    ],
    examples=[
        Example([0.5, -3.0], [0.5, -4.0], [10.0, 5.0], eps=0.0, gives=([2, -7], [0.2], [1, -7]))
    ],
    tiling=_by_rows_of_both,
    long=lambda n, data: Sample(data(8, n), data(8, n), (n,)),
)
def add_rms_norm(
    x1: Value, x2: Value, weight: Value, *, eps: float = 1e-6
) -> tuple[Value, Output, Value]:
    """rms_norm of x1 + x2 over the weight's axes; the reciprocal of the root that it divides by, in
    at least float32 and with those axes kept; and x1 + x2."""
    require(x1.shape == x2.shape, "x1 and x2 must have one shape")
    total = x1 + x2
    root = _root_mean_square(total, _trailing_axes(total, None, weight), eps)
    return total / root * weight, Output(1 / root, dtype=register_dtype()), total


@_normalizing(
    [
        Sample((5, 35)),
        Sample((5, 35), p=1, axis=0),
        Sample((5, 35), p=3, eps=7.5),
        Sample((5, 35), p=math.inf),
        Sample((3, 9, 4), axis=[0, 2]),
        Sample((0, 3)).edge("empty batch"),
        Sample((2, 4099)).edge("long rows"),
        Sample((5, 35), axis=2).invalid("an axis out of range"),
    ],
    aliases=["lp_normalization"],
    examples=[
        Example([[3.0, -4.0], [0.0, 0.0]], gives=[[0.6, -0.8], [0, 0]]),
        Example([[1e-5, 0.0]], p=100, gives=[[1, 0]]),
        Example([[3.0, -1.0]], p=1, eps=8.0, gives=[[0.375, -0.125]]),
    ],
    tiling=along_axis,
    long=lambda n, data: Sample(data(8, n)),
)
def normalize(x: Value, *, p: float = 2.0, axis: Axis = 1, eps: float = 1e-12) -> Value:
    """x divided by its p-norm along axis, or by eps where that is larger."""
    require(not math.isnan(p), "p must be a number")
    rows, kept = as_rows(x if x.ndim else x[None], axis, keepdims=True)
    sizes = abs(rows)
    if not x.size:
        return x
    if math.isinf(p):
        norms = abs(m.amax(sizes if p > 0 else -sizes, 1))
    elif p == 0:
        norms = m.lift((rows != 0).sum(axis=1))
    elif p in (1, 2):
        norms = sizes.sum(1) if p == 1 else m.sqrt((rows * rows).sum(1))
    else:
        norms = m.power(powers_to_sum(sizes, p).sum(1), 1 / m.lift(p))
    return x / m.maximum(norms.reshape(*kept[: x.ndim]), eps)


def _normalize_kinks(x: Value, *, p: float, axis: Axis, eps: float) -> Array:
    axes, sizes = axes_of(axis, x.ndim) if x.ndim else (), np.abs(x.nearest())
    if not math.isinf(p):
        # At a zero vector the result is x / eps, but the norm that it is compared with has a kink.
        return np.asarray((x == 0).all(axes, keepdims=True) | ((x == 0) & (p <= 1)))
    ranked = sizes if p > 0 else -sizes
    extreme = ranked == ranked.max(axes, keepdims=True, initial=-math.inf)
    return np.asarray(extreme & (extreme.sum(axes, keepdims=True) > 1))


@_normalizing(
    [
        Sample(_IMAGES, size=3, alpha=0.5),
        Sample(_IMAGES, size=5),
        Sample(_IMAGES, size=4, alpha=0.5, beta=0.5, k=2),
        Sample(_IMAGES_LAST, size=3, alpha=0.5, data_format="channels_last"),
        Sample((0, 6, 3, 5), size=3).edge("empty batch"),
        Sample((5, 35), size=3).invalid("no spatial axis"),
    ],
    aliases=["lrn"],
    examples=[
        Example([[[1.0], [2.0]]], size=2, alpha=2.0, beta=1.0, k=3.0, gives=[[[0.25], [0.25]]])
    ],
    tiling=_by_images,
)
def local_response_norm(
    x: Value,
    *,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: DataFormat = "channels_first",
) -> Value:
    """x / (k + alpha / size * the sum of x^2 over `size` neighbouring channels) ** beta. An even
    size reaches one channel further back than forward."""
    axis = _channel_axis(x, data_format, least_rank=3)
    require(size > 0, "size must be at least 1")
    channels, squares = x.shape[axis], (x * x).moveaxis(axis, -1)
    reach = np.arange(max(-(size // 2), -channels), min((size + 1) // 2, channels))
    check_size([*x.shape, len(reach)])
    near = np.arange(channels)[:, None] + reach
    inside = (near >= 0) & (near < channels)
    sums = m.where(inside, squares[..., near * inside], 0).sum(-1).moveaxis(-1, axis)
    return x / m.power(sums / size * alpha + k, beta)


GRADIENTS = [
    *map(backward, (layer_norm, group_norm, instance_norm, add_rms_norm)),
    backward(rms_norm, conventions=gradient_conventions(rms_norm)),
    backward(batch_norm, constant=["running_mean", "running_var"]),
    backward(normalize, kinks=_normalize_kinks),
    backward(local_response_norm),
]
