"""The vocabulary of formulas, imported as `m`. Masks and indices are plain NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import gmpy2
import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.numerics import arrays
from xref.numerics.allowances import as_term as as_term
from xref.numerics.allowances import as_written as as_written
from xref.numerics.allowances import cancelling as cancelling
from xref.numerics.allowances import or_else as or_else
from xref.numerics.allowances import through as through
from xref.numerics.allowances import uncertain as uncertain
from xref.numerics.allowances import unrounded as unrounded
from xref.numerics.arithmetic import Tier, current
from xref.numerics.error_model import EXACT, REACH, Error, times
from xref.numerics.function import Function
from xref.numerics.mistakes import Mistake, of_divisors
from xref.numerics.products import matmul as matmul
from xref.numerics.rounding import rounded
from xref.numerics.terms import Sums
from xref.numerics.value import Axes, Operand, Value, computed, summed
from xref.numerics.value import accumulate as accumulate
from xref.numerics.value import exactly as exactly
from xref.numerics.value import lift as lift
from xref.numerics.value import make_complex as make_complex
from xref.numerics.value import move as move
from xref.numerics.value import where as where
from xref.numerics.value import zeros as zeros


def is_integer() -> bool:
    """Whether this evaluation is in integers, for operators that mean something else there."""
    return current().is_integer


def dtype() -> str:
    """The dtype that the kernel works in."""
    return current().dtype


def stored(constant: float) -> float:
    """A constant as the kernel's dtype holds it, for thresholds that inputs are compared with."""
    return constant if is_integer() else float(rounded(np.asarray(float(constant)), dtype()))


def as_stored(x: Value) -> Value:
    """An intermediate value rounded to the kernel's dtype, for a convention that needs it."""
    narrow = dtypes.real_part(dtype()) != "float64"
    return exactly(rounded(arrays.to_float64(x.data, is_complex=x.is_complex, odd=narrow), dtype()))


def rounded_again(x: Value) -> Value:
    """x after one more rounding, in a step that kernels take and the formula does not."""
    return computed(x.data, x.error, [(x, lambda g: g)])


def pi() -> Value:
    arithmetic = current()
    data = gmpy2.const_pi() if arithmetic.tier is Tier.MPFR else np.pi
    return computed(data, EXACT, [])


def on_integers(function: Callable[..., int], *operands: Value) -> Value:
    """Applies a function of Python integers to each element. The result wraps to the dtype."""
    return Value(arrays.each(function, *(operand.data for operand in operands)))


def overflows(x: Value) -> Array:
    """Where an integer result does not fit the dtype."""
    low, high = dtypes.integer_range(dtype())
    return (x < low) | (x > high)


def isnan(x: Value) -> Array:
    return arrays.isnan(x.data)


def isinf(x: Value) -> Array:
    return arrays.isinf(x.data)


def isfinite(x: Value) -> Array:
    return arrays.isfinite(x.data)


def signbit(x: Value) -> Array:
    return x < 0 if is_integer() else arrays.signbit(x.data)


def mistaken(*mistakes: Mistake) -> Mistake | None:
    """Offers mistakes that a kernel could make here, and gives the one that is being tried."""
    return current().mistaken(mistakes)


def maximum(x: Operand, y: Operand) -> Value:
    """The larger operand, or NaN. Near a tie a kernel may take either, so both errors count."""
    a, b = lift(x), lift(y)
    larger = where((a >= b) | isnan(a), a, b)
    if either := a.error + b.error:
        gap, own = arrays.magnitude(np.asarray(a.data - b.data)), larger.error

        def near(reach: Any, both: Any, chosen: Any) -> Any:
            return None if both is None else np.where(gap < reach(both), both, chosen)

        larger.error = Error(
            near(lambda bound: bound, either.bound, own.bound),
            near(lambda variance: REACH * variance**0.5, either.variance, own.variance),
        )
    return larger


def minimum(x: Operand, y: Operand) -> Value:
    a, b = lift(x), lift(y)
    if is_integer():
        return where(a <= b, a, b)
    return -maximum(-a, -b)


def clip(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def concat(values: Sequence[Operand], axis: int = 0) -> Value:
    return move(lambda *parts: np.concatenate(parts, axis), *values)


def stack(values: Sequence[Operand], axis: int = 0) -> Value:
    return move(lambda *parts: np.stack(parts, axis), *values)


def take_along_axis(x: Value, indices: Array, axis: int) -> Value:
    return move(lambda array: np.take_along_axis(array, indices, axis), x)


def argmax(x: Value, axis: int, keepdims: bool = False) -> Array:
    """The first position of the largest element, with NaN above every number."""
    nans = isnan(x)
    first_nan = np.argmax(nans, axis, keepdims=keepdims)
    largest = np.argmax(x.data, axis, keepdims=keepdims)
    return np.asarray(np.where(nans.any(axis, keepdims=keepdims), first_nan, largest))


def amax(x: Value, axis: int) -> Value:
    """The largest element along one axis, which is kept with size 1."""
    return take_along_axis(x, argmax(x, axis, keepdims=True), axis)


def mean(x: Value, axis: Axes = None, keepdims: bool = False) -> Value:
    total = x.sum(axis, keepdims)
    return total / divisor(x.size // max(total.size, 1))


def divisor(count: int) -> int:
    """What a mean of so many elements divides by."""
    mistake = mistaken(*of_divisors(count)) if current().mistake and count else None
    return int(mistake.how[0]) if mistake else count


def cumsum(x: Value, axis: int) -> Value:
    axis %= x.ndim
    terms = np.arange(1, x.shape[axis] + 1).reshape(-1, *[1] * (x.ndim - axis - 1))
    backwards = (slice(None),) * axis + (slice(None, None, -1),)
    return summed(
        lambda array: np.cumsum(array, axis),
        x,
        Sums(terms, (axis,), is_running=True),
        lambda g: cumsum(g[backwards], axis)[backwards],
    )


# The worst case of the few roundings before a step, in deviations.
_MOST_ROUNDED = 4


def _stepped(float64: np.ufunc, precise: Callable[[Any], Any]) -> Callable[[Value], Value]:
    """A rounding to integers. Where the argument's error spans a step, so does the result's."""

    def whole(data: Any) -> Array:
        if current().tier is Tier.MPFR:
            return arrays.each(precise, data)
        return np.asarray(float64(data))

    def step(x: Value) -> Value:
        if is_integer():
            return x
        arithmetic, model = current(), current().model
        arithmetic.trace.reads_errors = True

        def span(reach: Any) -> Any:
            return times(whole(x.data + reach) - whole(x.data - reach), 1)

        bound, variance = x.error.bound, x.error.variance
        if bound is not None:
            arithmetic.redo_in_mpfr(np.asarray(span(arithmetic.own_error(bound)) > 0))
        error = model.jump(
            None if bound is None else span(bound),
            None
            if variance is None
            else span(_MOST_ROUNDED * model.in_full(variance**0.5, x.data)),
        )
        return Value(whole(x.data), error)

    return step


floor = _stepped(np.floor, gmpy2.rint_floor)
ceil = _stepped(np.ceil, gmpy2.rint_ceil)
trunc = _stepped(np.trunc, gmpy2.rint_trunc)
rint = _stepped(np.rint, gmpy2.rint)

_root = Function(np.sqrt, gmpy2.sqrt, [lambda x, y: 0.5 / y])


def sqrt(x: Operand) -> Value:
    argument = lift(x)
    root = _root(argument)
    if argument.error:
        # The slope is infinite at zero, but an error e moves a root by no more than sqrt(e).
        most = argument.error.map(lambda e: e**0.5) + current().model.step(
            root.data, is_complex=root.is_complex, is_library=True
        )
        pair = [(root.error, root.shape), (most, root.shape)]
        root.error = Error.merged(lambda e, c: np.where(e < c, e, c), pair)
    return root


exp = Function(np.exp, gmpy2.exp, [lambda x, y: y])
expm1 = Function(np.expm1, gmpy2.expm1, [lambda x, y: exp(x)])
log = Function(np.log, gmpy2.log, [lambda x, y: 1 / x])
log1p = Function(np.log1p, gmpy2.log1p, [lambda x, y: 1 / (1 + x)])
sin: Function = Function(np.sin, gmpy2.sin, [lambda x, y: cos(x)])
cos: Function = Function(np.cos, gmpy2.cos, [lambda x, y: -sin(x)])
sinh: Function = Function(np.sinh, gmpy2.sinh, [lambda x, y: cosh(x)])
cosh: Function = Function(np.cosh, gmpy2.cosh, [lambda x, y: sinh(x)])
# The usual derivative is 1 - y^2, which cancels.
tanh = Function(np.tanh, gmpy2.tanh, [lambda x, y: through(square(1 / cosh(x)), 1 + abs(y * y))])
fmod = Function(np.fmod, gmpy2.fmod, [lambda x, y, r: 1, lambda x, y, r: -trunc(x / y)])
power: Function = Function(
    np.float_power,  # np.power takes a square root, with other special cases, for a lone 0.5
    lambda x, y: x**y,
    [
        lambda x, y, p: where(y == 0, 0, y * power(x, y - 1)),
        lambda x, y, p: where(p == 0, 0, p * log(x)),
    ],
)


def square(x: Value) -> Value:
    return x * x


def sigmoid(x: Value) -> Value:
    """The logistic function of real numbers, in a form that overflows on neither side."""
    decay = exp(where(x < 0, x, -x))
    return where(x < 0, decay, 1) / (1 + decay)
