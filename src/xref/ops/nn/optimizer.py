"""One step of an optimizer. Each returns the tensors that it updates."""

from collections.abc import Iterator
from functools import partial

from xref.numerics.mistakes import Cause, Mistake
from xref.ops.common.registers import complement, in_registers, out_of_registers
from xref.spec import Example, Input, Output, Sample, Value, m, operator, require
from xref.spec.accuracy import PROPAGATED
from xref.spec.answer import Latitude
from xref.spec.operator import Operator
from xref.spec.tiling import by_elements

FAMILY = "optimizer"
_SHAPE = (5, 35)
_SQUARES = (0.25, 4)
_OVERFLOWING_STATE = "What is computed from a new state that is too large for the dtype."
_step = partial(operator, PROPAGATED, nonfinite=Latitude.LIMIT, tiling=by_elements)
_UNCORRECTED = Mistake(Cause.ATTRIBUTE, "The averages are not corrected for their bias.")
_OTHER_PLACES = (
    Mistake(Cause.EPSILON, "eps is added under the square root, not after it."),
    Mistake(Cause.EPSILON, "eps is added before the bias correction, not after it."),
)


def _check_arguments(*tensors: Value | None, **rates: float) -> None:
    shapes = {tensor.shape for tensor in tensors if tensor is not None}
    require(len(shapes) == 1, "all tensors must have one shape")
    for name, rate in rates.items():
        require(rate >= 0, f"{name} must be at least 0")


def _descent_gradient(param: Value, grad: Value, weight_decay: float, maximize: bool) -> Value:
    grad = -grad if maximize else grad
    return grad + param * weight_decay if weight_decay else grad


def _moving_average(average: Value, latest: Value, decay: float) -> Value:
    # Kernels also write this as average + (latest - average) * (1 - decay).
    return m.through(average * decay + latest * complement(decay), average * complement(decay))


def _unless_overflowed(result: Value, squares: Value) -> Output:
    """A step may read the squares that it has just stored, which by then may be infinite."""
    return Output(result, customary=m.isinf(m.as_stored(squares)))


def _edge_samples(count: int, **attrs: float) -> Iterator[Sample]:
    yield Sample(*[()] * count, **attrs).edge("scalars")
    yield Sample(*[(0, 3)] * count, **attrs).edge("empty")
    yield Sample(_SHAPE, *[(5, 34)] * (count - 1), **attrs).invalid("shapes that differ")


@_step(
    [
        Sample(*[_SHAPE] * 3, lr=0.1, momentum=0.9),
        Sample(*[_SHAPE] * 2, lr=0.1),
        Sample(*[_SHAPE] * 2, lr=0.1, momentum=0.9, dampening=0.25, maximize=True),
        Sample(*[_SHAPE] * 3, lr=0.1, momentum=0.9, dampening=0.25, weight_decay=0.1),
        Sample(*[_SHAPE] * 3, lr=0.1, momentum=0.9, nesterov=True),
        *_edge_samples(2),
    ],
    aliases=["sgd"],
    examples=[
        Example([4.0], [2.0], lr=0.5, weight_decay=0.25, gives=[2.5]),
        Example([4.0], [2.0], [8.0], lr=0.5, momentum=0.5, nesterov=True, gives=([1.5], [6])),
    ],
)
def sgd_step(
    param: Value,
    grad: Value,
    momentum_buffer: Value | None = None,
    *,
    lr: float = 1e-3,
    momentum: float = 0.0,
    dampening: float = 0.0,
    weight_decay: float = 0.0,
    nesterov: bool = False,
    maximize: bool = False,
) -> list[Value]:
    """With g = grad + weight_decay * param, the buffer becomes momentum * buffer + (1 - dampening)
    * g, or g where there is none yet. param moves against the buffer, against g + momentum * buffer
    with nesterov, or against g without momentum, times lr. Returns param and any buffer."""
    _check_arguments(
        param, grad, momentum_buffer, lr=lr, momentum=momentum, weight_decay=weight_decay
    )
    require(
        not nesterov or (momentum and not dampening), "nesterov needs momentum and no dampening"
    )
    slope = _descent_gradient(param, grad, weight_decay, maximize)
    if not momentum:
        return [param - slope * lr, *([] if momentum_buffer is None else [momentum_buffer])]
    buffer = slope
    if momentum_buffer is not None:
        buffer = momentum_buffer * momentum + slope * complement(dampening)
    return [param - (slope + buffer * momentum if nesterov else buffer) * lr, buffer]


def _bias_correction(beta: float, step: int) -> Value:
    """1 - beta^step, with the error of a power that was rounded before the subtraction."""
    if m.mistaken(_UNCORRECTED) or not beta:
        return m.lift(1)
    return -m.expm1(m.log(m.rounded_again(m.lift(beta))) * step)


def _adam(name: str, decoupled: bool, definition: str, example: Example) -> Operator:
    usual_decay, zeros = 0.01 if decoupled else 0.0, Input(_SHAPE, fill=0)

    @_step(
        [
            Sample(*[_SHAPE] * 4, step=10, lr=0.1),
            Sample(_SHAPE, _SHAPE, zeros, zeros),
            Sample(*[_SHAPE] * 4, step=3, lr=0.5, beta1=0.5, beta2=0.9, eps=0.25, weight_decay=0.1),
            Sample(*[_SHAPE] * 5, step=1000, lr=0.1, maximize=True),
            Sample(_SHAPE, zeros, zeros, zeros).edge("no gradient yet"),
            *_edge_samples(4),
        ],
        name=f"{name}_step",
        definition=definition,
        domain={"exp_avg_sq": _SQUARES, "max_exp_avg_sq": _SQUARES},
        aliases=[name],
        open_points=_OVERFLOWING_STATE,
        examples=[example],
    )
    def adam(
        param: Value,
        grad: Value,
        exp_avg: Value,
        exp_avg_sq: Value,
        max_exp_avg_sq: Value | None = None,
        *,
        step: int = 1,
        lr: float = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = usual_decay,
        maximize: bool = False,
    ) -> list[Value | Output]:
        tensors = param, grad, exp_avg, exp_avg_sq, max_exp_avg_sq
        _check_arguments(*tensors, lr=lr, eps=eps, weight_decay=weight_decay)
        require(0 <= beta1 < 1 and 0 <= beta2 < 1, "beta1 and beta2 must be from 0 to below 1")
        require(0 < step < 2**63, "step counts from 1")
        with in_registers():
            rate, root = lr / _bias_correction(beta1, step), m.sqrt(_bias_correction(beta2, step))
            shrink = 1 - m.lift(lr) * weight_decay
        slope = _descent_gradient(param, grad, 0 if decoupled else weight_decay, maximize)
        state = [
            _moving_average(exp_avg, slope, beta1),
            _moving_average(exp_avg_sq, slope * slope, beta2),
        ]
        if max_exp_avg_sq is not None:
            state.append(m.maximum(max_exp_avg_sq, state[1]))
        start = param * out_of_registers(shrink) if decoupled and weight_decay else param
        size, mistake = m.sqrt(state[-1]) / out_of_registers(root), m.mistaken(*_OTHER_PLACES)
        if mistake is _OTHER_PLACES[0]:
            size = m.sqrt(size * size + eps)
        else:
            size = size + (eps / root if mistake else eps)
        move = state[0] / size * out_of_registers(rate)
        return [_unless_overflowed(start - move, state[-1]), *state]

    return adam


adam_step = _adam(
    "adam",
    decoupled=False,
    definition="With g = grad + weight_decay * param, m = beta1 * exp_avg + (1 - beta1) * g and "
    "v = beta2 * exp_avg_sq + (1 - beta2) * g^2, param moves by -lr * m / (1 - beta1^step) / "
    "(sqrt(v / (1 - beta2^step)) + eps). Given max_exp_avg_sq, the larger of it and v is under the "
    "root (AMSGrad). Returns param, m, v and any such maximum.",
    example=Example(
        [4.0], [2.0], [1.0], [0.0], lr=1.0, beta1=0.5, beta2=0.75, eps=1.0, gives=([3], [1.5], [1])
    ),
)
adamw_step = _adam(
    "adamw",
    decoupled=True,
    definition="As adam_step, except that weight_decay stays out of the gradient and multiplies "
    "param by 1 - lr * weight_decay first.",
    example=Example(
        *([4.0], [2.0], [1.0], [0.0]),
        lr=1.0,
        beta1=0.5,
        beta2=0.75,
        eps=1.0,
        weight_decay=0.25,
        gives=([2], [1.5], [1]),
    ),
)


@_step(
    [
        Sample(*[_SHAPE] * 3, lr=0.1),
        Sample(
            *[_SHAPE] * 3, step=5, lr=1, lr_decay=0.1, weight_decay=0.1, eps=0.25, maximize=True
        ),
        *_edge_samples(3),
    ],
    domain={"state_sum": _SQUARES},
    aliases=["adagrad"],
    open_points=_OVERFLOWING_STATE,
    examples=[Example([4.0], [3.0], [16.0], lr=2.0, eps=1.0, gives=([3], [25]))],
)
def adagrad_step(
    param: Value,
    grad: Value,
    state_sum: Value,
    *,
    step: int = 1,
    lr: float = 0.01,
    lr_decay: float = 0.0,
    weight_decay: float = 0.0,
    eps: float = 1e-10,
    maximize: bool = False,
) -> list[Value | Output]:
    """With g = grad + weight_decay * param and s = state_sum + g^2, param moves by
    -lr / (1 + (step - 1) * lr_decay) * g / (sqrt(s) + eps). Returns param and s."""
    _check_arguments(
        param, grad, state_sum, lr=lr, lr_decay=lr_decay, weight_decay=weight_decay, eps=eps
    )
    require(0 < step < 2**63, "step counts from 1")
    with in_registers():
        rate = lr / (1 + m.lift(lr_decay) * (step - 1))
    slope = _descent_gradient(param, grad, weight_decay, maximize)
    total = state_sum + slope * slope
    return [
        _unless_overflowed(param - slope / (m.sqrt(total) + eps) * out_of_registers(rate), total),
        total,
    ]


@_step(
    [
        Sample(*[_SHAPE] * 3, lr=0.1),
        Sample(*[_SHAPE] * 4, lr=0.1, alpha=0.9, eps=0.25, momentum=0.9, weight_decay=0.1),
        Sample(*[_SHAPE] * 3, None, _SHAPE, lr=0.1, maximize=True),
        *_edge_samples(3),
    ],
    domain={"square_avg": _SQUARES, "grad_avg": (-0.25, 0.25)},
    aliases=["rmsprop"],
    open_points=_OVERFLOWING_STATE,
    examples=[Example([4.0], [4.0], [2.0], lr=2.0, alpha=0.5, eps=1.0, gives=([2], [9]))],
)
def rmsprop_step(
    param: Value,
    grad: Value,
    square_avg: Value,
    momentum_buffer: Value | None = None,
    grad_avg: Value | None = None,
    *,
    lr: float = 0.01,
    alpha: float = 0.99,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
    momentum: float = 0.0,
    maximize: bool = False,
) -> list[Value | Output]:
    """With g = grad + weight_decay * param and v = alpha * square_avg + (1 - alpha) * g^2, param
    moves by -lr * g / (sqrt(v) + eps), through a buffer if there is momentum. A grad_avg follows g
    as v does g^2, and its square is taken from v under the root. Returns param and each state."""
    rates = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
    _check_arguments(param, grad, square_avg, momentum_buffer, grad_avg, momentum=momentum, **rates)
    require(not momentum or momentum_buffer is not None, "momentum needs a momentum_buffer")
    slope = _descent_gradient(param, grad, weight_decay, maximize)
    squares = _moving_average(square_avg, slope * slope, alpha)
    mean = None if grad_avg is None else _moving_average(grad_avg, slope, alpha)
    move = slope / (m.sqrt(squares if mean is None else squares - mean * mean) + eps)
    buffer: Value | Output | None = momentum_buffer
    if momentum and momentum_buffer is not None:
        move = momentum_buffer * momentum + move
        buffer = _unless_overflowed(move, squares)
    state = (x for x in (squares, buffer, mean) if x is not None)
    return [_unless_overflowed(param - move * lr, squares), *state]
