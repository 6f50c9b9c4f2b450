"""Optimizers' steps on the rows that indices choose, and other operators on such rows."""

from collections.abc import Callable, Sequence

import numpy as np

from xref.ops.cann import fused, number, positive
from xref.ops.cann.optimizer import ftrl_step, proximal_step, scalars
from xref.spec import Index, Input, Sample, Value, m, require

_STATE, _GRAD, _SQUARES = (5, 6), (3, 6), positive(5, 6)
_ROWS = Input((3,), "int32", values=(4, 0, 2))
_LR, _RHO, _SMALL, _POWER = map(number, (0.5, 0.75, 0.125, -0.5))


def _on_rows(
    step: Callable[..., Sequence[Value]], state: Sequence[Value], grad: Value, indices: Index
) -> list[Value]:
    """`step` takes the chosen rows of each tensor of the state, and gives their new values."""
    shape = state[0].shape
    require(shape and all(x.shape == shape for x in state), "the state must have one shape")
    require(indices.ndim == 1 and grad.shape == (indices.size, *shape[1:]), "grad has other rows")
    require(((indices >= 0) & (indices < shape[0])).all(), "an index is out of range")
    require(np.unique(indices).size == indices.size, "a row that comes twice has no defined step")
    places = np.arange(shape[0])
    places[indices] = shape[0] + np.arange(indices.size)
    rows = step(*(x[indices] for x in state))
    return [m.concat([old, new])[places] for old, new in zip(state, rows, strict=True)]


@fused(Sample(_STATE, _SQUARES, _SQUARES, _LR, _RHO, _SMALL, _GRAD, _ROWS))
def sparse_apply_adadelta(
    var: Value,
    accum: Value,
    accum_update: Value,
    lr: Value,
    rho: Value,
    epsilon: Value,
    grad: Value,
    indices: Index,
) -> list[Value]:
    """Adadelta."""
    lr, rho, epsilon = scalars(lr, rho, epsilon)

    def step(var: Value, squares: Value, updates: Value) -> list[Value]:
        squares = rho * squares + (1 - rho) * m.square(grad)
        update = m.sqrt(updates + epsilon) / m.sqrt(squares + epsilon) * grad
        return [var - update * lr, squares, rho * updates + (1 - rho) * m.square(update)]

    return _on_rows(step, (var, accum, accum_update), grad, indices)


@fused(
    Sample(_STATE, _SQUARES, _LR, _SMALL, _GRAD, _ROWS),
    Sample(_STATE, _SQUARES, _LR, _SMALL, _GRAD, _ROWS, update_slots=False),
)
def sparse_apply_adagrad_v2(
    var: Value,
    accum: Value,
    lr: Value,
    epsilon: Value,
    grad: Value,
    indices: Index,
    *,
    update_slots: bool = True,
) -> list[Value]:
    """Adagrad, with epsilon added after the root."""
    lr, epsilon = scalars(lr, epsilon)

    def step(var: Value, squares: Value) -> list[Value]:
        squares = squares + m.square(grad) if update_slots else squares
        return [var - lr * grad / (m.sqrt(squares) + epsilon), squares]

    return _on_rows(step, (var, accum), grad, indices)


@fused(Sample(_STATE, _SQUARES, _STATE, _GRAD, _ROWS, _LR, _RHO, _SMALL, _SMALL, _POWER))
def sparse_apply_ftrl_v2(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    indices: Index,
    lr: Value,
    l1: Value,
    l2: Value,
    l2_shrinkage: Value,
    lr_power: Value,
) -> list[Value]:
    """FTRL-proximal, whose gradient grows by 2 * l2_shrinkage * var."""
    rates = scalars(lr, l1, l2, l2_shrinkage, lr_power)
    return _on_rows(lambda *x: ftrl_step(x, grad, rates), (var, accum, linear), grad, indices)


@fused(Sample(_STATE, _SQUARES, _STATE, _GRAD, _ROWS, _LR, _RHO, _SMALL, _POWER))
def sparse_apply_ftrl(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    indices: Index,
    lr: Value,
    l1: Value,
    l2: Value,
    lr_power: Value,
) -> list[Value]:
    """FTRL-proximal."""
    rates = scalars(lr, l1, l2, m.zeros(()), lr_power)
    return _on_rows(lambda *x: ftrl_step(x, grad, rates), (var, accum, linear), grad, indices)


@fused(Sample(_STATE, _SQUARES, _LR, _RHO, _SMALL, _GRAD, _ROWS))
def sparse_apply_proximal_adagrad(
    var: Value, accum: Value, lr: Value, l1: Value, l2: Value, grad: Value, indices: Index
) -> list[Value]:
    """Adagrad, with a proximal step for the two penalties."""
    rates = scalars(lr, l1, l2)
    return _on_rows(lambda *x: proximal_step(x, grad, rates), (var, accum), grad, indices)


@fused(Sample(_STATE, _SQUARES, _STATE, _LR, _RHO, _LR, _SMALL, _GRAD, _ROWS))
def sparse_apply_rms_prop(
    var: Value,
    ms: Value,
    mom: Value,
    lr: Value,
    rho: Value,
    momentum: Value,
    epsilon: Value,
    grad: Value,
    indices: Index,
) -> list[Value]:
    """RMSProp with momentum, and with epsilon under the root."""
    lr, rho, momentum, epsilon = scalars(lr, rho, momentum, epsilon)

    def step(var: Value, squares: Value, velocity: Value) -> list[Value]:
        squares = rho * squares + (1 - rho) * m.square(grad)
        velocity = momentum * velocity + lr * grad / m.sqrt(squares + epsilon)
        return [var - velocity, squares, velocity]

    return _on_rows(step, (var, ms, mom), grad, indices)


@fused(
    Sample(
        _GRAD,
        Input((4,), "int32", values=(4, 0, 4, 1)),
        Input((4,), "int32", values=(0, 0, 1, 2)),
        output_dim0=5,
    )
)
def sparse_segment_sum_grad(
    grad: Value, indices: Index, segment_ids: Index, *, output_dim0: int
) -> Value:
    """Row i is the sum of grad[segment_ids[j]] over the j whose index is i."""
    require(
        grad.ndim and indices.ndim == 1 and indices.shape == segment_ids.shape, "the shapes differ"
    )
    for chosen, count in ((indices, output_dim0), (segment_ids, grad.shape[0])):
        require(((chosen >= 0) & (chosen < count)).all(), "an index is out of range")
    is_own = np.arange(output_dim0)[:, None] == indices
    return m.where(is_own.reshape(*is_own.shape, *[1] * (grad.ndim - 1)), grad[segment_ids], 0).sum(
        1
    )
