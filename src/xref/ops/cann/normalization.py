"""Normalisations that take or give their statistics, and their gradients."""

import math
from collections.abc import Sequence

import numpy as np

from xref.ops.cann import fused, positive, statistic
from xref.ops.common.registers import register_dtype
from xref.ops.nn.normalization import add_rms_norm
from xref.spec import Axis, Output, Sample, Value, axes_of, m, require

_IMAGES, _ROWS = (2, 4, 3, 5), (2, 3, 16)
_CHANNELS, _SPREAD = statistic(4), statistic(4, low=0.5, high=2)
_SQUARES = statistic(4, low=20, high=60)
_PLANES, _OF_ROWS = statistic(2, 4, low=0.5, high=2), statistic(2, 3, 1, low=0.5, high=2)


def _along(x: Value, vector: Value, axis: int = 1) -> Value:
    require(x.ndim > 1 and vector.size == x.shape[axis], "it needs one number for each channel")
    return vector.reshape(*(size if n == axis % x.ndim else 1 for n, size in enumerate(x.shape)))


def _trailing(x: Value, weight: Value) -> tuple[int, ...]:
    start = x.ndim - weight.ndim
    require(start >= 0 and x.shape[start:] == weight.shape, "gamma must match the last axes of x")
    return tuple(range(start, x.ndim))


def _for_rows(x: Value, axes: Sequence[int], each: Value) -> Value:
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    require(each.size == math.prod(shape), "it needs one statistic for each row")
    return each.reshape(*shape)


def _moments(x: Value, axes: tuple[int, ...], eps: float) -> tuple[Value, Value, Value]:
    """The normalised x, its mean, and the reciprocal of its standard deviation."""
    require(x.size, "x must not be empty")
    mean = m.mean(x, axes, keepdims=True)
    rstd = 1 / m.sqrt(m.mean(m.square(x - mean), axes, keepdims=True) + eps)
    return (x - mean) * rstd, mean, rstd


def _wide(x: Value) -> Output:
    return Output(x, dtype=register_dtype())


def _input_gradient(dy: Value, normalised: Value, rstd: Value, axes: tuple[int, ...]) -> Value:
    mean, slope = (m.mean(term, axes, keepdims=True) for term in (dy, dy * normalised))
    return (dy - mean - normalised * slope) * rstd


@fused(Sample(_IMAGES, _CHANNELS, _SQUARES, _CHANNELS, _CHANNELS, epsilon=0.01))
def bn_training_update_v2(
    x: Value, sum: Value, square_sum: Value, scale: Value, offset: Value, *, epsilon: float
) -> list[Value]:
    """Batch normalisation from each channel's sum and sum of squares; the mean; the variance."""
    require(x.ndim > 1 and x.size, "x needs channels, and must not be empty")
    count = x.size // x.shape[1]
    mean = _along(x, sum) / count
    variance = _along(x, square_sum) / count - m.square(mean)
    factor = _along(x, scale) / m.sqrt(variance + epsilon)
    y = x * factor + (_along(x, offset) - factor * mean)
    return [y, mean.reshape(*sum.shape), variance.reshape(*sum.shape)]


@fused(Sample(_IMAGES, _CHANNELS, _SQUARES, _CHANNELS, _CHANNELS, epsilon=0.01))
def bn_training_update_v3(
    x: Value, sum: Value, square_sum: Value, scale: Value, offset: Value, *, epsilon: float
) -> list[Value]:
    """As bn_training_update_v2 with the unbiased variance, and then the mean and the biased one."""
    y, mean, variance = bn_training_update_v2.formula(
        x, sum, square_sum, scale, offset, epsilon=epsilon
    )
    count = x.size // x.shape[1]
    return [y, mean, variance * (count / (count - 1) if count > 1 else 0), mean, variance]


@fused(Sample(_IMAGES))
def bn_training_reduce(x: Value) -> list[Output]:
    """Each channel's sum and sum of squares."""
    require(x.ndim > 1, "x needs channels")
    axes = (0, *range(2, x.ndim))
    return [_wide(x.sum(axes)), _wide(m.square(x).sum(axes))]


@fused(Sample(_IMAGES, *[_PLANES] * 4), Sample(_IMAGES, None, None, _PLANES, _PLANES, epsilon=0.5))
def in_infer_v2(
    x: Value,
    gamma: Value | None = None,
    beta: Value | None = None,
    mean: Value | None = None,
    variance: Value | None = None,
    *,
    epsilon: float = 1e-5,
) -> list[Value]:
    """Instance normalisation with given statistics, which it returns too."""
    require(mean is not None and variance is not None, "it needs mean and variance")
    require((gamma is None) == (beta is None), "gamma and beta come together")
    assert mean is not None and variance is not None
    axes = range(2, x.ndim)
    y = (x - _for_rows(x, axes, mean)) / m.sqrt(_for_rows(x, axes, variance) + epsilon)
    if gamma is not None and beta is not None:
        y = y * _for_rows(x, axes, gamma) + _for_rows(x, axes, beta)
    return [y, mean, variance]


@fused(Sample(_IMAGES), Sample(_IMAGES, axes=[1], eps=0.25))
def mvn_v2(x: Value, *, eps: float = 1e-9, axes: Axis = None) -> Value:
    """(x - mean) / (standard deviation + eps), by default over the axes 0, 2 and 3."""
    require(x.size, "x must not be empty")
    over = axes_of([n for n in (0, 2, 3) if n < x.ndim] if axes is None else axes, x.ndim)
    centred = x - m.mean(x, over, keepdims=True)
    return centred / (m.sqrt(m.mean(m.square(centred), over, keepdims=True)) + eps)


@fused(Sample(_ROWS, _ROWS, (16,), (16,)), Sample(_ROWS, _ROWS, (16,), (16,), (16,), epsilon=0.25))
def add_layer_norm(
    x1: Value,
    x2: Value,
    gamma: Value,
    beta: Value,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-5,
) -> list[Value | Output]:
    """layer_norm of x1 + x2 + bias; its mean; the reciprocal of its deviation; and that sum."""
    require(x1.shape == x2.shape and gamma.shape == beta.shape, "the shapes must agree")
    total = x1 + x2 if bias is None else x1 + x2 + bias
    normalised, mean, rstd = _moments(total, _trailing(total, gamma), epsilon)
    return [normalised * gamma + beta, _wide(mean), _wide(rstd), total]


@fused(Sample(_ROWS, _ROWS, (16,), (16,)), Sample(_ROWS, _ROWS, (16,), (16,), alpha=2, epsilon=0.5))
def deep_norm(
    x: Value, gx: Value, beta: Value, gamma: Value, *, alpha: float = 0.3, epsilon: float = 1e-6
) -> list[Value | Output]:
    """The mean of alpha * x + gx, the reciprocal of its deviation, and its layer_norm."""
    require(x.shape == gx.shape and gamma.shape == beta.shape, "the shapes must agree")
    normalised, mean, rstd = _moments(x * alpha + gx, _trailing(x, gamma), epsilon)
    return [_wide(mean), _wide(rstd), normalised * gamma + beta]


@fused(
    Sample(_IMAGES, (4,), (4,), num_groups=2), Sample(_IMAGES, num_groups=1, activate_silu=False)
)
def group_norm_silu(
    x: Value,
    gamma: Value | None = None,
    beta: Value | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
    activate_silu: bool = True,
) -> list[Value]:
    """silu of group_norm, and each group's mean and the reciprocal of its deviation."""
    require(x.ndim > 1 and num_groups > 0 and not x.shape[1] % num_groups, "groups must divide C")
    require(x.size, "x must not be empty")
    normalised, mean, rstd = _moments(x.reshape(x.shape[0], num_groups, -1), (2,), eps)
    y = normalised.reshape(*x.shape)
    y = y if gamma is None else y * _along(x, gamma)
    y = y if beta is None else y + _along(x, beta)
    return [y * m.sigmoid(y) if activate_silu else y, mean[..., 0], rstd[..., 0]]


@fused(Sample(_ROWS, _ROWS, _OF_ROWS, _OF_ROWS, (16,)))
def layer_norm_grad_v3(
    dy: Value,
    x: Value,
    rstd: Value,
    mean: Value,
    gamma: Value,
    *,
    output_mask: list[bool] | None = None,
) -> list[Output]:
    """The gradients of layer_norm for x, gamma and beta. One that is masked out is open."""
    require(dy.shape == x.shape and x.size, "dy must be like x, which must not be empty")
    axes = _trailing(x, gamma)
    rstd, leading = _for_rows(x, axes, rstd), tuple(range(x.ndim - len(axes)))
    normalised = (x - _for_rows(x, axes, mean)) * rstd
    dx = _input_gradient(dy * gamma, normalised, rstd, axes)
    return _masked([dx, (dy * normalised).sum(leading), dy.sum(leading)], output_mask)


def _masked(gradients: Sequence[Value], wanted: Sequence[bool] | None) -> list[Output]:
    flags = [*(wanted or ()), True, True, True]
    return [Output(x, open=not flag) for x, flag in zip(gradients, flags, strict=False)]


@fused(Sample(_ROWS, _ROWS, (16,)), Sample(_ROWS, _ROWS, (3, 16), epsilon=0.25))
def add_rms_norm_cast(
    x1: Value, x2: Value, gamma: Value, *, epsilon: float = 1e-6
) -> list[Value | Output]:
    """add_rms_norm, whose rounded result also comes first in float32."""
    y, rstd, total = add_rms_norm.formula(x1, x2, gamma, eps=epsilon)
    return [_wide(m.rounded_again(y)), y, rstd, total]


@fused(Sample(_ROWS, _ROWS, _OF_ROWS, (16,)))
def rms_norm_grad(dy: Value, x: Value, rstd: Value, gamma: Value) -> list[Value | Output]:
    """The gradients of rms_norm for x and gamma."""
    require(dy.shape == x.shape and x.size, "dy must be like x, which must not be empty")
    axes = _trailing(x, gamma)
    rstd = _for_rows(x, axes, rstd)
    normalised, scaled = x * rstd, dy * gamma
    dx = (scaled - normalised * m.mean(scaled * normalised, axes, keepdims=True)) * rstd
    return [dx, _wide((dy * normalised).sum(tuple(range(x.ndim - len(axes)))))]


@fused(Sample(_IMAGES, statistic(2, 2), statistic(2, 2), _IMAGES, _CHANNELS, num_groups=2))
def group_norm_grad(
    dy: Value,
    mean: Value,
    rstd: Value,
    x: Value,
    gamma: Value,
    *,
    num_groups: int,
    dx_is_require: bool = True,
    dgamma_is_require: bool = True,
    dbeta_is_require: bool = True,
) -> list[Output]:
    """The gradients of group_norm for x, gamma and beta. One that is not required is open."""
    require(dy.shape == x.shape and x.size, "dy must be like x, which must not be empty")
    require(x.ndim > 1 and num_groups > 0 and not x.shape[1] % num_groups, "groups must divide C")
    grouped, scaled = (y.reshape(x.shape[0], num_groups, -1) for y in (x, dy * _along(x, gamma)))
    rstd = _for_rows(grouped, [2], rstd)
    normalised = (grouped - _for_rows(grouped, [2], mean)) * rstd
    dx, others = _input_gradient(scaled, normalised, rstd, (2,)), (0, *range(2, x.ndim))
    gradients = (
        dx.reshape(*x.shape),
        (dy * normalised.reshape(*x.shape)).sum(others),
        dy.sum(others),
    )
    return _masked(gradients, [dx_is_require, dgamma_is_require, dbeta_is_require])


@fused(Sample(_IMAGES, _IMAGES, _CHANNELS, _CHANNELS, _SPREAD, _CHANNELS, _SPREAD))
def batch_norm_grad_v3(
    dy: Value,
    x: Value,
    weight: Value,
    running_mean: Value,
    running_var: Value,
    save_mean: Value,
    save_rstd: Value,
    *,
    is_training: bool = True,
    epsilon: float = 1e-5,
) -> list[Value]:
    """The gradients of batch_norm for x, weight and bias."""
    require(dy.shape == x.shape and x.size, "dy must be like x, which must not be empty")
    axes = (0, *range(2, x.ndim))
    rstd = _along(x, save_rstd if is_training else 1 / m.sqrt(running_var + epsilon))
    normalised = (x - _along(x, save_mean if is_training else running_mean)) * rstd
    dx = _input_gradient(dy, normalised, rstd, axes) if is_training else dy * rstd
    return [dx * _along(x, weight), (dy * normalised).sum(axes), dy.sum(axes)]


@fused(Sample(_IMAGES, _CHANNELS, _SPREAD), Sample(_IMAGES, _CHANNELS, _SPREAD, epsilon=0.5))
def bn_infer_grad(
    grads: Value, scale: Value, batch_variance: Value, *, epsilon: float = 1e-4
) -> Value:
    """The gradient of batch_norm for x, where its statistics are given."""
    return grads * _along(grads, scale / m.sqrt(batch_variance + epsilon))


@fused(Sample(*[_ROWS] * 4))
def sync_batch_norm_backward_reduce(
    sum_dy: Value, sum_dy_dx_pad: Value, mean: Value, invert_std: Value
) -> list[Value]:
    """sum_dy_dx_pad - sum_dy * mean, and that times invert_std."""
    centred = sum_dy_dx_pad - sum_dy * mean
    return [centred, centred * invert_std]


@fused(Sample(*[_ROWS] * 7))
def sync_batch_norm_backward_elemt(
    grad_output: Value,
    save_input: Value,
    mean: Value,
    invstd: Value,
    weight: Value,
    mean_dy: Value,
    mean_dy_xmu: Value,
) -> Value:
    """The gradient of batch_norm for its input, from means that are given for each element."""
    slope = (save_input - mean) * (m.square(invstd) * mean_dy_xmu)
    return (grad_output - mean_dy - slope) * invstd * weight


@fused(Sample(_ROWS, _ROWS, _ROWS), Sample(_ROWS, _ROWS, _ROWS, dim=[2], eps=8.0))
def l2_normalize_grad(x: Value, y: Value, dy: Value, *, dim: Axis = 1, eps: float = 1e-4) -> Value:
    """(dy - y * sum(y * dy)) / max(the norm of x, eps)."""
    require(x.shape == y.shape == dy.shape, "x, y and dy must have one shape")
    require(dim != [], "dim must not be empty")
    axes = axes_of(dim, x.ndim)
    norm = m.maximum(m.sqrt(m.square(x).sum(axes, keepdims=True)), eps)
    return (dy - y * (y * dy).sum(axes, keepdims=True)) / norm


def _root(x: Value, p: float) -> Value:
    return x if p in (0, 1) or math.isinf(p) else m.sqrt(x) if p == 2 else x ** (1 / p)


def _at_least(norm: Value, epsilon: float) -> Output:
    """In float16 a kernel raises an epsilon that would round to zero."""
    is_raised = np.asarray(norm < 2.0**-22) if 0 < epsilon < 2.0**-22 else False
    return Output(m.maximum(norm, epsilon), customary=is_raised)


@fused(Sample(positive(4, 16)), Sample(positive(4, 16), p=3.0, epsilon=1.0))
def lp_norm_update(x: Value, *, p: float = 2.0, epsilon: float = 1e-12) -> Output:
    """max(x^(1/p), epsilon), or max(x, epsilon) for p of 0, 1 or an infinity."""
    return _at_least(_root(x, p), epsilon)


@fused(Sample(_ROWS), Sample(_ROWS, p=1.0, axes=[1], keepdim=True), Sample(_ROWS, p=3.0, axes=[2]))
def lp_norm_v2(
    x: Value, *, p: float = 2.0, axes: Axis = None, keepdim: bool = False, epsilon: float = 1e-12
) -> Output:
    """The p-norm over the axes, or over all if there are none, and at least epsilon."""
    require(x.size, "x must not be empty")
    over = axes_of(None if axes == [] else axes, x.ndim)
    if math.isinf(p):
        norm = abs(x) * math.copysign(1, p)
        for axis in sorted(over, reverse=True):
            norm = m.take_along_axis(norm, m.argmax(norm, axis, keepdims=True), axis)
        norm = abs(norm)
    else:
        terms = m.where(x != 0, x * 0 + 1, 0) if p == 0 else abs(x) ** p
        norm = _root(terms.sum(over, keepdims=True), p)
    kept = [size for axis, size in enumerate(norm.shape) if keepdim or axis not in over]
    return _at_least(norm.reshape(*kept), epsilon)


@fused(Sample(_IMAGES), Sample(_IMAGES, p=3.0))
def global_lp_pool(x: Value, *, p: float = 2.0) -> Value:
    """The p-norm of each plane."""
    require(x.ndim > 2 and 0 < p < math.inf, "x needs planes, and p must be finite and above 0")
    return _root((abs(x) ** p).sum(tuple(range(2, x.ndim)), keepdims=True), p)
