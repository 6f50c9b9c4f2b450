"""How a formula says that kernels take other steps than its own. The error model prices them."""

from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.numerics import arrays
from xref.numerics.arithmetic import current
from xref.numerics.error_model import EXACT, Error
from xref.numerics.value import Operand, Value, lift, zeros

# No form of a function is excused for losing more than about ten bits to cancellation.
MOST_CANCELLED = 1024


def through(
    result: Value, terms: Operand, *, in_registers: bool = False, is_shared: bool = False
) -> Value:
    """`result`, which the textbook formula reaches through terms of this size that cancel.

    A kernel that loses digits in that way is imprecise and not wrong: only the variance grows.
    A term `is_shared` if it is rounded once for all the elements that it is broadcast to.
    """
    model = current().model
    if not model.tracks_variance:
        return result
    size = arrays.magnitude(lift(terms).data)
    return result.with_error(
        result.error
        + model.cancellation(
            size, size.size if is_shared else result.size, in_registers=in_registers
        )
    )


def cancelling(result: Value, scale: Operand) -> Value:
    """`result`, whose steps cancel without limit: its variance stays small against `scale`."""
    own = result.error.variance
    if own is None:
        return result
    size = arrays.magnitude(lift(scale).data) * (4 * MOST_CANCELLED)
    most: Any = current().model.cancellation(np.asarray(size), result.size).variance
    return result.with_error(Error(result.error.bound, np.where(own < most, own, most)))


def as_written(stable: Value, textbook: Value) -> Value:
    """The numbers and the bound of a stable form, with the variance and gradient of the usual."""
    error = Error(stable.error.bound, textbook.error.variance)
    return textbook.with_data(stable.data).with_error(error)


def unrounded(x: Value) -> Value:
    """An intermediate value whose rounding a kernel is not excused for."""
    return x.with_error(EXACT)


def uncertain(x: Value, bound: Any, deviation: Any) -> Value:
    """The result of a whole algorithm, with the error that an analysis of it gives."""
    return x.with_error(current().model.known(bound, deviation))


def in_turn(x: Value, size: Array, count: Array | int, axis: int) -> Value:
    """x after `count` more roundings of numbers of this size, which follow one another along an
    axis, as in a running product."""
    arithmetic = current()
    arithmetic.note_sum(count)
    if not arithmetic.model:
        return x
    independent = x.size // max(x.shape[axis], 1)
    return x.with_error(x.error + arithmetic.model.chained(size, count, independent))


def as_term(x: Value, count: Array | int, size: Array | None = None) -> Value:
    """x as part of a sum of so many terms, whose magnitudes make `size`, by default x's own.

    A kernel that starts a sum from a bias rounds that at each step, in its registers.
    """
    arithmetic = current()
    arithmetic.note_sum(count)
    if not arithmetic.model:
        return x
    own = arithmetic.model.carried(arrays.magnitude(x.data if size is None else size), count)
    return x.with_error(Error.merged(np.maximum, [(own, x.shape), (x.error, x.shape)]))


def normwise(x: Value, axes: tuple[int, ...]) -> Value:
    """x, whose steps a kernel may take in an order that spreads their errors along these axes."""
    return x.with_error(x.error.map(lambda error: error.max(axes, keepdims=True)))


def bound_of(x: Value) -> Array:
    """The worst case of x's error, for a formula that leaves hopeless elements open."""
    current().trace.reads_errors = True
    return np.zeros(x.shape) if x.error.bound is None else x.error.bound


def may_differ(x: Value) -> Array:
    """Where a sound kernel may get another value."""
    current().trace.reads_errors = True
    variance = x.error.variance
    return np.zeros(x.shape, bool) if variance is None else np.asarray(variance > 0)


def or_else(chosen: Value, other: Value, doubtful: Array) -> Value:
    """`chosen`, with an error that reaches as far as `other` wherever a kernel may take that."""
    if not doubtful.any():
        return chosen

    def reaching(x: Value, distance: Array, error: Error) -> Value:
        reach = np.where(doubtful & arrays.isfinite(distance), arrays.magnitude(distance), 0.0)
        return Value(x.data, error + current().model.jump(reach, reach))

    inherited = other.error.map(lambda error: np.where(doubtful, error, 0.0))
    return reaching(chosen, chosen.data - other.data, chosen.error + inherited).with_gradient(
        (chosen, lambda g: reaching(g, g.data, g.error)),
        (other, lambda g: reaching(zeros(g.shape), g.data, g.error)),
    )
