"""Losses and activations that are given what an earlier kernel has computed."""

from typing import Literal, TypeAlias

import numpy as np

from xref.ops.cann import fused, positive, statistic
from xref.ops.common.registers import register_dtype
from xref.spec import COMPLEX, Axis, Index, Input, Output, Sample, Value, axes_of, m, require

Reduction: TypeAlias = Literal["none", "mean", "sum"]
_SHAPE = (4, 12)
_TARGETS = Input((4,), "int64", values=(0, 11, 3, 3))
_SHARES = Input(_SHAPE, range=(0, 1))
_LOGS = Input(_SHAPE, range=(-6, 0))
_REDUCED = [Sample(*[_SHAPE] * 3, reduction=mode) for mode in ("mean", "sum")]
# Distances that differ by less than this share may come in either order from float32 steps.
_TIE = 2.0**-20


@fused(Sample(_SHARES, _SHAPE), Sample(_SHARES, _SHAPE, axes=[0]))
def softmax_grad(softmax: Value, grad_softmax: Value, *, axes: Axis = -1) -> Value:
    """The gradient of softmax, from its output."""
    require(softmax.shape == grad_softmax.shape, "the inputs must have one shape")
    products = softmax * grad_softmax
    return products - softmax * products.sum(axes_of(axes, softmax.ndim), keepdims=True)


@fused(Sample(_SHAPE, _SHARES, (1,)), Sample(_SHAPE, _SHARES, _SHAPE, axes=0))
def softmax_grad_ext(grad: Value, x1: Value, x2: Value, *, axes: Axis = -1) -> Value:
    """The gradient of softmax, from its output x1, times x2."""
    gradient: Value = softmax_grad.formula(x1, grad, axes=axes)
    return gradient * x2


@fused(Sample(_SHAPE, _LOGS), Sample(_SHAPE, _LOGS, axis=[0]))
def log_softmax_grad(grad: Value, x: Value, *, axis: Axis = -1) -> Value:
    """The gradient of log_softmax, from its output x."""
    require(grad.shape == x.shape, "the inputs must have one shape")
    return grad - m.exp(x) * grad.sum(axes_of(axis, x.ndim), keepdims=True)


@fused(Sample(_SHAPE, Input(_SHAPE, range=(-1, 2))))
def elu_grad(grads: Value, activations: Value) -> Value:
    """The gradient of elu, from its output."""
    require(grads.shape == activations.shape, "the inputs must have one shape")
    return (m.minimum(activations, 0) + 1) * grads


@fused(Sample(_SHAPE, _SHAPE), Sample(_SHAPE, _SHAPE, complex_conj=True), dtypes=COMPLEX)
def tanh_grad(y: Value, dy: Value, *, complex_conj: bool = False) -> Value:
    """dy (1 - y^2) for complex numbers, of the conjugate of y with complex_conj."""
    y = y.conj() if complex_conj else y
    return dy * (1 - y * y)


@fused(Sample(_SHAPE, _SHAPE), Sample(_SHAPE, _SHAPE, complex_conj=True), dtypes=COMPLEX)
def sigmoid_grad(y: Value, dy: Value, *, complex_conj: bool = False) -> Value:
    """dy y (1 - y) for complex numbers, of the conjugate of y with complex_conj."""
    y = y.conj() if complex_conj else y
    return dy * y * (1 - y)


def _share(gradient: Value, reduction: Reduction) -> Value:
    return gradient / m.divisor(gradient.size) if reduction == "mean" else gradient


@fused(*_REDUCED)
def mse_loss_grad(
    predict: Value, label: Value, dout: Value, *, reduction: Reduction = "mean"
) -> Value:
    """The gradient of mse_loss, where each element has an upstream gradient of its own."""
    require(predict.shape == label.shape == dout.shape, "the inputs must have one shape")
    return _share((predict - label) * 2 * dout, reduction)


@fused(*_REDUCED)
def l1_loss_grad(
    grads: Value, predict: Value, label: Value, *, reduction: Reduction = "mean"
) -> Value:
    """The gradient of l1_loss, where each element has an upstream gradient of its own."""
    require(predict.shape == label.shape == grads.shape, "the inputs must have one shape")
    signs = (predict > label).astype(float) - (predict < label)
    return _share(grads * signs, reduction)


@fused(*_REDUCED)
def smooth_l1_loss_grad_v2(
    predict: Value, label: Value, dout: Value, *, sigma: float = 1.0, reduction: Reduction = "mean"
) -> Value:
    """The gradient of smooth_l1_loss, where each element has an upstream gradient of its own."""
    require(predict.shape == label.shape == dout.shape, "the inputs must have one shape")
    require(sigma > 0, "sigma must be above 0")
    return _share(m.clip((predict - label) / sigma, -1, 1) * dout, reduction)


def _one_hot(target: Index, x: Value, ignore_index: int) -> Index:
    require(x.ndim == 2 and target.shape == x.shape[:1], "it needs one target for each row")
    is_valid = (target >= 0) & (target < x.shape[1]) | (target == ignore_index)
    require(is_valid.all(), "a target is no class")
    return np.asarray(
        (target[:, None] == np.arange(x.shape[1])) & (target[:, None] != ignore_index)
    )


def _for_each_row(gradient: Value, x: Value, reduction: Reduction) -> Value:
    require(gradient.size == (x.shape[0] if reduction == "none" else 1), "y_grad has another size")
    return gradient.reshape(-1, 1)


@fused(
    Sample(_SHAPE, (1,), _TARGETS, positive(12), positive(1)),
    Sample(_SHAPE, (4,), _TARGETS, positive(12), positive(1), reduction="none", ignore_index=3),
)
def nll_loss_grad(
    x: Value,
    y_grad: Value,
    target: Index,
    weight: Value,
    total_weight: Value,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> Value:
    """The gradient of nll_loss, given the total weight that a mean divides by."""
    chosen, gradient = _one_hot(target, x, ignore_index), _for_each_row(y_grad, x, reduction)
    require(weight.shape == x.shape[1:] and total_weight.size == 1, "a weight has another shape")
    gradient = gradient / total_weight.reshape() if reduction == "mean" else gradient
    return m.where(chosen, -gradient * weight, 0)


@fused(
    Sample((1,), _LOGS, _TARGETS),
    Sample((4,), _LOGS, _TARGETS, positive(12), reduction="none", ignore_index=3),
    Sample((1,), _LOGS, _TARGETS, positive(12), reduction="sum", label_smoothing=0.25),
)
def cross_entropy_loss_grad(
    grad_loss: Value,
    log_prob: Value,
    target: Index,
    weight: Value | None = None,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Value:
    """The gradient of cross_entropy, from the logarithms of the probabilities."""
    chosen = _one_hot(target, log_prob, ignore_index)
    gradient, classes = _for_each_row(grad_loss, log_prob, reduction), log_prob.shape[1]
    require(weight is None or weight.shape == (classes,), "it needs a weight for each class")
    weights = (m.zeros(log_prob.shape) + 1) * (1 if weight is None else weight)
    picked, counted = (
        m.where(chosen, weights, 0),
        m.where(np.asarray(chosen.any(1, keepdims=True)), weights, 0),
    )
    gradient = gradient / picked.sum() if reduction == "mean" else gradient
    shares = (picked * (1 - label_smoothing) + counted * (label_smoothing / classes)) * gradient
    return m.exp(log_prob) * shares.sum(1, keepdims=True) - shares


@fused(Sample(statistic(4), statistic(4, low=1, high=9), statistic(4), _SHAPE))
def fused_cross_entropy_loss_with_max_sum(
    logits_max: Value,
    sum_exp_logits: Value,
    predicted_logits: Value,
    vocab_parallel_logits: Value | None = None,
) -> list[Value | Output]:
    """The cross entropy from each row's parts, and softmax, which is open without the logits."""
    alike = logits_max.shape == sum_exp_logits.shape == predicted_logits.shape
    require(alike, "the rows' parts must have one shape")
    loss = m.log(sum_exp_logits) - predicted_logits
    if vocab_parallel_logits is None:
        return [loss]
    require(vocab_parallel_logits.shape[:-1] == logits_max.shape, "the logits have other rows")
    return [loss, m.exp(vocab_parallel_logits - logits_max[..., None]) / sum_exp_logits[..., None]]


@fused(Sample(_SHAPE, _TARGETS, (4,), vocab_start_index=2, vocab_end_index=14))
def cross_entropy_sum_exp_and_index_logit(
    vocab_parallel_logits: Value,
    target: Index,
    global_logits_max: Value,
    *,
    vocab_start_index: int,
    vocab_end_index: int,
) -> list[Output]:
    """For one shard of the classes: the target's shifted logit or 0, the sum of exponentials, the
    exponentials, the target's place in the shard, and 1 where it lies outside."""
    logits = vocab_parallel_logits
    require(
        logits.ndim and logits.shape[:-1] == target.shape == global_logits_max.shape,
        "the rows differ",
    )
    require(
        0 < vocab_end_index - vocab_start_index <= logits.shape[-1], "the shard has another size"
    )
    is_outside = (target < vocab_start_index) | (target >= vocab_end_index)
    places = np.where(is_outside, 0, target - vocab_start_index)
    shifted = logits - global_logits_max[..., None]
    picked = m.where(is_outside, 0, m.take_along_axis(shifted, places[..., None], -1)[..., 0])
    floats = picked, m.exp(shifted).sum(-1), m.exp(shifted)
    return [
        *(Output(x, dtype=register_dtype()) for x in floats),
        *(Output(np.asarray(x, np.int32)) for x in (places, is_outside)),
    ]


@fused(Sample((2, 3, 7), (2, 3, 7)))
def chamfer_distance(xyz1: Value, xyz2: Value) -> list[Value | Output]:
    """For points in the plane, as (2, batch, count): each one's squared distance to the nearest
    of the other set, for both sets, and then those nearest points' indices."""
    is_planar = xyz1.ndim == xyz2.ndim == 3 and xyz1.shape[:2] == xyz2.shape[:2]
    require(is_planar and xyz1.shape[0] == 2, "both inputs must be (2, batch, count)")
    require(xyz1.shape[2] and xyz2.shape[2], "a set must not be empty")
    distances = m.square(xyz1[..., None] - xyz2[:, :, None]).sum(0)
    nearest, indices = [], []
    for axis in (2, 1):
        index = m.argmax(-distances, axis, keepdims=True)
        least = m.take_along_axis(distances, index, axis)
        rivals = np.sum(distances <= least * (1 + _TIE), axis)
        nearest.append(least.reshape(*rivals.shape))
        indices.append(Output(index.reshape(rivals.shape), open=rivals != 1, is_index=True))
    return [*nearest, *indices]
