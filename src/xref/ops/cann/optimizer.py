"""Optimizers' steps whose rates are tensors. Each returns the tensors that it updates."""

from collections.abc import Sequence
from typing import Any

from xref.ops.cann import fused, number, positive
from xref.spec import Sample, Value, m, require

_SHAPE = (5, 12)
_SQUARES = positive(*_SHAPE)
_STATE = _SHAPE, _SHAPE, _SQUARES, number(0.5), number(0.75), number(0.125)
_RATES = number(0.875), number(0.75), number(0.125)
_KERAS = _SHAPE, _SHAPE, number(0.125), _SHAPE, number(0.875)
_ONE: tuple[Any, ...] = (
    _SHAPE,
    _SQUARES,
    _SHAPE,
    _SHAPE,
    *map(number, (0.125, 0.875, 0.125, 0.75, 0.25)),
)
_FTRL: tuple[Any, ...] = _SHAPE, _SQUARES, _SHAPE, _SHAPE, *map(number, (0.5, 0.25, 0.125, -0.5))


def scalars(*rates: Value) -> list[Value]:
    require(all(rate.size == 1 for rate in rates), "a rate is one number")
    return [rate.reshape() for rate in rates]


def _alike(*tensors: Value) -> None:
    require(len({tensor.shape for tensor in tensors}) == 1, "all tensors must have one shape")


@fused(Sample(*_STATE, *_RATES, _SHAPE), Sample(*_STATE, *_RATES, _SHAPE, use_nesterov=True))
def apply_adam_d(
    var: Value,
    m_: Value,
    v: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
    *,
    use_nesterov: bool = False,
) -> list[Value]:
    """TensorFlow's Adam, which adds epsilon before the bias correction."""
    _alike(var, m_, v, grad)
    beta1_power, beta2_power, lr, beta1, beta2, epsilon = scalars(
        beta1_power, beta2_power, lr, beta1, beta2, epsilon
    )
    mean, squares = m_ + (1 - beta1) * (grad - m_), v + (1 - beta2) * (m.square(grad) - v)
    slope = mean * beta1 + (1 - beta1) * grad if use_nesterov else mean
    rate = lr * m.sqrt(1 - beta2_power) / (1 - beta1_power)
    return [var - rate * slope / (m.sqrt(squares) + epsilon), mean, squares]


@fused(
    Sample(*_STATE, number(0.25), *_RATES, _SHAPE),
    Sample(*_STATE, number(0.25), *_RATES, _SHAPE, _SQUARES, amsgrad=True, maximize=True),
)
def apply_adam_w(
    var: Value,
    m_: Value,
    v: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    weight_decay: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
    max_grad_norm: Value | None = None,
    *,
    amsgrad: bool = False,
    maximize: bool = False,
) -> list[Value]:
    """AdamW, given the powers of the betas from the step before."""
    _alike(var, m_, v, grad)
    beta1_power, beta2_power, lr, weight_decay, beta1, beta2, epsilon = scalars(
        beta1_power, beta2_power, lr, weight_decay, beta1, beta2, epsilon
    )
    require(not amsgrad or max_grad_norm is not None, "amsgrad needs max_grad_norm")
    mean = m_ * beta1 + (1 - beta1) * (-grad if maximize else grad)
    squares = largest = v * beta2 + (1 - beta2) * m.square(grad)
    if amsgrad and max_grad_norm is not None:
        largest = m.maximum(max_grad_norm, squares)
    root = m.sqrt(largest / (1 - beta2_power * beta2)) + epsilon
    step = lr * mean / (1 - beta1_power * beta1) / root
    return [var * (1 - lr * weight_decay) - step, mean, squares]


@fused(Sample(*_ONE, number(0.25), number(0.125)))
def adam_apply_one_with_decay(
    input0: Value,
    input1: Value,
    input2: Value,
    input3: Value,
    input4: Value,
    mul0_x: Value,
    mul1_x: Value,
    mul2_x: Value,
    mul3_x: Value,
    mul4_x: Value,
    add2_y: Value,
) -> list[Value]:
    """As adam_apply_one, with a decay of the weights by mul4_x."""
    rates = mul0_x, mul1_x, mul2_x, mul3_x, add2_y
    squares, mean, var = adam_apply_one.formula(input0, input1, input2, input3, input4, *rates)
    return [squares, mean, var - input3 * mul4_x * input4]


@fused(Sample(*_ONE, number(0.125)))
def adam_apply_one(
    input0: Value,
    input1: Value,
    input2: Value,
    input3: Value,
    input4: Value,
    mul0_x: Value,
    mul1_x: Value,
    mul2_x: Value,
    mul3_x: Value,
    add2_y: Value,
) -> list[Value]:
    """Adam without bias correction, from the gradient, v, m, the weights, the rate and factors.
    Returns v, m and the weights."""
    squares = m.square(input0) * mul3_x + input1 * mul2_x
    mean = input2 * mul0_x + input0 * mul1_x
    return [squares, mean, input3 - mean / (m.sqrt(squares) + add2_y) * input4]


@fused(Sample(*_KERAS), Sample(*_KERAS, use_nesterov=True))
def inplace_apply_keras_momentum(
    var: Value, accum: Value, lr: Value, grad: Value, momentum: Value, *, use_nesterov: bool = False
) -> list[Value]:
    """accum becomes momentum * accum - lr * grad, and is added to var, or looked ahead with."""
    _alike(var, accum, grad)
    lr, momentum = scalars(lr, momentum)
    velocity = momentum * accum - lr * grad
    return [var + (momentum * velocity - lr * grad if use_nesterov else velocity), velocity]


@fused(Sample(_SHAPE, _SQUARES, number(0.5), _SHAPE, update_slots=False))
def apply_adagrad_d(
    var: Value, accum: Value, lr: Value, grad: Value, *, update_slots: bool = True
) -> list[Value]:
    """Adagrad, whose sums of squares stay as they are without update_slots."""
    _alike(var, accum, grad)
    squares = accum + m.square(grad) if update_slots else accum
    return [var - scalars(lr)[0] * grad / m.sqrt(squares), squares]


@fused(Sample(*_FTRL))
def apply_ftrl(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    lr_power: Value,
) -> Value:
    """The weights after a step of FTRL-proximal."""
    _alike(var, accum, linear, grad)
    rates = scalars(lr, l1, l2, m.zeros(()), lr_power)
    return ftrl_step((var, accum, linear), grad, rates)[0]


@fused(Sample(_SHAPE, _SQUARES, *map(number, (0.5, 0.75, 0.125)), _SHAPE))
def apply_proximal_adagrad(
    var: Value, accum: Value, lr: Value, l1: Value, l2: Value, grad: Value
) -> Value:
    """The weights after a step of Adagrad, and a proximal step for the two penalties."""
    _alike(var, accum, grad)
    return proximal_step((var, accum), grad, scalars(lr, l1, l2))[0]


def ftrl_step(state: Sequence[Value], grad: Value, rates: Sequence[Value]) -> list[Value]:
    (var, accum, linear), (lr, l1, l2, shrinkage, power) = state, rates
    squares = accum + m.square(grad)
    scale = squares**-power
    linear = linear + (grad + 2 * shrinkage * var) - (scale - accum**-power) / lr * var
    return [(m.clip(linear, -l1, l1) - linear) / (scale / lr + 2 * l2), squares, linear]


def proximal_step(state: Sequence[Value], grad: Value, rates: Sequence[Value]) -> list[Value]:
    (var, accum), (lr, l1, l2) = state, rates
    squares = accum + m.square(grad)
    rate = lr / m.sqrt(squares)
    moved = var - rate * grad
    return [(moved - m.clip(moved, -rate * l1, rate * l1)) / (1 + rate * l2), squares]
