"""Measures of spread and size along axes."""

from functools import partial
from math import frexp, inf, isinf, isnan, nan

import numpy as np

from xref.base.dtypes import INEXACT
from xref.numerics.totals import sum_of_rows
from xref.ops.common import reducing
from xref.ops.common.derivatives import through_exp
from xref.ops.common.outputs import nonfinite_complex
from xref.ops.common.rank_zero import scalar_has_an_axis
from xref.ops.common.registers import in_registers
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, reduction, require
from xref.spec.accuracy import PROPAGATED
from xref.spec.answer import Latitude
from xref.spec.signature import Axis

FAMILY = "statistics"
_spread = partial(
    reduction,
    PROPAGATED,
    dtypes=INEXACT,
    nonfinite=Latitude.LIMIT,
    open_points="The result where an element is infinite.",
)
_CORRECTIONS = [{"correction": 0}, {"correction": 1}, {"correction": 1.5}]
_NO_FREEDOM = [Sample((5, 35), axis=0, correction=5).edge("correction equal to the count")]
_spread_alone = partial(_spread, variants=_CORRECTIONS, more=_NO_FREEDOM)
_spread_and_mean = partial(_spread, variants=_CORRECTIONS[1::-1])


def _moments(x: Value, axis: Axis, keepdims: bool, correction: float) -> tuple[Value, Output]:
    rows, shape = reducing.as_rows(x, axis, keepdims)
    spread, centre = (column.reshape(*shape) for column in reducing.variance(rows, correction))
    return spread, Output(centre, limit=nonfinite_complex(centre))


@_spread_alone(
    aliases=["reduce_variance"],
    examples=[
        Example([1.0, 3.0, 8.0], gives=26 / 3),
        Example([[1.0, 3.0], [nan, 0.0]], axis=1, correction=1, gives=[2.0, nan]),
        Example([1.0, 3.0], correction=2, gives=nan),
        Example([3 + 4j, -3 - 4j], gives=25.0, of="complex64"),
    ],
)
def var(x: Value, *, axis: Axis = None, keepdims: bool = False, correction: float = 0) -> Value:
    """The sum of |x - mean|^2 along the axes over n - correction; NaN unless that is positive."""
    return _moments(x, axis, keepdims, correction)[0]


@_spread_alone(
    aliases=["reduce_std"],
    examples=[Example([1.0, 7.0], gives=3.0), Example([2e38, -2e38], gives=2e38)],
)
def std(x: Value, *, axis: Axis = None, keepdims: bool = False, correction: float = 0) -> Value:
    """The square root of var."""
    return m.sqrt(reducing.held_at_zero(_moments(x, axis, keepdims, correction)[0]))


def _without_freedom(rows: Value, *, correction: float) -> Array:
    return np.asarray(rows.shape[1] <= correction)


def _without_spread(rows: Value, *, correction: float) -> Array:
    constant = np.all(rows == rows[:, :1], axis=1, keepdims=True)
    return np.asarray(constant | _without_freedom(rows, correction=correction))


var_backward = backward(
    var,
    kinks=reducing.kinks_by_row(_without_freedom),
    examples=[Example(2.0, [1.0, 7.0], gives=[-6.0, 6.0])],
)
std_backward = backward(
    std,
    kinks=reducing.kinks_by_row(_without_spread),
    examples=[
        Example([2.0, 2.0], [[1.0, 7.0], [3.0, 3.0]], axis=1, gives=[[-1.0, 1.0], [0.0, 0.0]])
    ],
)


def _with_its_mean(
    x: Value, axis: Axis, keepdims: bool, correction: float, root: bool
) -> tuple[Output, Output]:
    spread, centre = _moments(x, axis, keepdims, correction)
    # PyTorch divides by max(0, n - correction), which leaves an infinity as well as a NaN.
    return Output(m.sqrt(spread) if root else spread, limit=m.isnan(spread)), centre


@scalar_has_an_axis
@reducing.samples_up_to(2_000_000)
@_spread_and_mean(aliases=["reduce_var"], examples=[Example([1.0, 3.0, 8.0], gives=(13.0, 4.0))])
def var_mean(
    x: Value, *, axis: Axis = None, keepdims: bool = False, correction: float = 1
) -> tuple[Output, Output]:
    """var and mean. Unlike var's, the default correction is 1."""
    return _with_its_mean(x, axis, keepdims, correction, root=False)


@scalar_has_an_axis
@reducing.samples_up_to(2_000_000)
@_spread_and_mean(aliases=["reduce_std_v2"], examples=[Example([1.0, 4.0, 7.0], gives=(3.0, 4.0))])
def std_mean(
    x: Value, *, axis: Axis = None, keepdims: bool = False, correction: float = 1
) -> tuple[Output, Output]:
    """std and mean. Unlike std's, the default correction is 1."""
    return _with_its_mean(x, axis, keepdims, correction, root=True)


def _norms(sizes: Value, order: float) -> Value:
    if order == 0:
        return m.exactly((sizes != 0).astype(np.int8)).sum(1, keepdims=True)
    if order == 1:
        return sum_of_rows(lambda columns: sizes[:, columns], sizes)
    peak = reducing.extreme(sizes, largest=order > 0)
    if isinf(order):
        return peak
    # Relative to the dominant element no power overflows, and none that matters underflows.
    scale = Value(m.where(m.isfinite(peak) & (peak != 0), peak, 1).data)

    def powers(columns: slice) -> Value:
        with in_registers():  # kernels need not take this step
            relative = sizes.constant()[:, columns] / scale
        return m.square(relative) if order == 2 else m.power(relative, order)

    with in_registers():
        inverse = 1 / m.lift(order)
    total = sum_of_rows(powers, sizes.constant())
    root = m.sqrt(total) if order == 2 else m.power(total, inverse)
    with in_registers():
        norms = scale * root
    if frexp(abs(order))[0] != 0.5:  # kernels round 1 / order, which is an exponent
        norms = through_exp(norms, m.log(norms) * order / 2)

    def pullback(g: Value) -> Value:
        shares = sizes.constant() / norms
        slopes = shares if order == 2 else m.power(shares, order - 1)
        return g * m.where((sizes == 0) | (norms == 0), 0, slopes)

    return norms.with_gradient((sizes, pullback))


@_spread(
    variants=[{"ord": order} for order in (2, 1, inf, -inf, 0, 3, 0.5, -1, -2)],
    more=[
        *(
            Sample(Input((2, 4), values=(0, 0, 0, 0, 3, 0, -3, 1)), axis=1, ord=order).edge("zeros")
            for order in (2, 1, inf, 0, 3, 0.5, -1)
        ),
        Sample((5, 35), axis=1, ord=100).edge("a high order"),
    ],
    aliases=["linalg_vector_norm"],
    open_points="A row with an infinity. An infinite or negative order of nothing.",
    examples=[
        Example([3e21, -4e21], gives=5e21),
        Example([3e-200, 4e-200], gives=5e-200, of="float64"),
        Example([3 + 4j, 12], gives=13.0, of="complex64"),
        Example([3.0, -4.0, 5.0], ord=3, gives=6.0),
        Example([3.0, 0.0, nan], ord=0, gives=2.0),
        Example([[3.0, -6.0], [1.0, 0.0]], axis=1, ord=-1, gives=[2.0, 0.0]),
        Example([3.0, -6.0], ord=-inf, gives=3.0),
    ],
)
def vector_norm(x: Value, *, axis: Axis = None, keepdims: bool = False, ord: float = 2) -> Output:
    """The sum of |x|^ord along the axes, to the power 1/ord. An ord of inf gives the largest |x|,
    -inf the smallest, and 0 the count of elements that are not zero."""
    require(not isnan(ord), "ord must be a number")
    rows, shape = reducing.as_rows(x, axis, keepdims)
    if rows.shape[1] == 0:
        return Output(m.lift(np.full(shape, inf if ord < 0 else 0)), customary=not 0 <= ord < inf)
    return Output(_norms(abs(rows), ord).reshape(*shape))


def _corners(rows: Value, *, ord: float) -> Array:
    zero = rows == 0
    at_norm_zero = (np.all if ord > 0 else np.any)(zero, axis=1, keepdims=True)
    if isinf(ord):
        return np.asarray(at_norm_zero | reducing.ties(abs(rows), largest=ord > 0))
    return np.asarray(at_norm_zero | (zero & (ord <= 1)))


vector_norm_backward = backward(
    vector_norm,
    kinks=reducing.kinks_by_row(_corners),
    examples=[
        Example([5.0, 1.0], [[3.0, -4.0], [0.0, 0.0]], axis=1, gives=[[3.0, -4.0], [0.0, 0.0]])
    ],
)
