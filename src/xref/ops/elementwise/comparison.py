"""Comparing and selecting, element by element."""

from functools import partial
from math import inf, nan

import numpy as np

from xref.base import dtypes
from xref.numerics.rounding import widest
from xref.ops.common import scalars
from xref.spec import Array, Example, Output, Sample, Value, backward, elementwise, m, require
from xref.spec.accuracy import SELECTED
from xref.spec.answer import Latitude
from xref.spec.draw import Draw
from xref.spec.probes import LENGTH
from xref.spec.signature import Mask, Raw

FAMILY = "comparison"


def _with_ties(draw: Draw) -> Array:
    """Half of the values are among a few whole numbers, so that operands are often equal."""
    values, few = widest(draw.usual()), np.round(widest(draw.uniform(0, 2)))
    return np.where(np.arange(values.size).reshape(values.shape) % 2, values, few)


_relation = partial(elementwise, SELECTED, domain=_with_ties)
_PAIRS = [1.0, 2.0, -0.0, nan], [2.0, 1.0, 0.0, nan]


@_relation(dtypes=dtypes.ALL, aliases=["eq"], examples=[Example(*_PAIRS, gives=[0, 0, 1, 0])])
def equal(x: Value, y: Value) -> Array:
    """Whether x equals y. NaN equals nothing, and -0 equals +0."""
    return x == y


@_relation(dtypes=dtypes.ALL, aliases=["ne"], examples=[Example(*_PAIRS, gives=[1, 1, 0, 1])])
def not_equal(x: Value, y: Value) -> Array:
    """Whether x does not equal y, which holds if either is NaN."""
    return ~(x == y)


@_relation(dtypes=dtypes.REALS, aliases=["lt"], examples=[Example(*_PAIRS, gives=[1, 0, 0, 0])])
def less(x: Value, y: Value) -> Array:
    """Whether x < y."""
    return x < y


@_relation(
    dtypes=dtypes.REALS,
    aliases=["le", "less_or_equal"],
    examples=[Example(*_PAIRS, gives=[1, 0, 1, 0])],
)
def less_equal(x: Value, y: Value) -> Array:
    """Whether x <= y."""
    return x <= y


@_relation(dtypes=dtypes.REALS, aliases=["gt"], examples=[Example(*_PAIRS, gives=[0, 1, 0, 0])])
def greater(x: Value, y: Value) -> Array:
    """Whether x > y."""
    return x > y


@_relation(
    dtypes=dtypes.REALS,
    aliases=["ge", "greater_or_equal"],
    examples=[Example(*_PAIRS, gives=[0, 1, 1, 0])],
)
def greater_equal(x: Value, y: Value) -> Array:
    """Whether x >= y."""
    return x >= y


@_relation(
    dtypes=dtypes.INEXACT,
    variants=[{}, {"rtol": 0.25, "atol": 0.5, "equal_nan": True}],
    open_points="A distance that is within rounding of the tolerance.",
    examples=[
        Example([1.0, 1.0, inf, nan], [1.000001, 1.001, inf, nan], gives=[1, 0, 1, 0]),
        Example([1.0, 4.0, nan], [4.0, 1.0, nan], rtol=1.0, equal_nan=True, gives=[1, 0, 1]),
    ],
)
def isclose(
    x: Raw, y: Raw, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Output:
    """Whether |x - y| <= atol + rtol |y|. An infinity is close only to itself."""
    require(rtol >= 0 and atol >= 0, "rtol and atol must not be negative")
    a, b = widest(x), widest(y)
    finite = np.isfinite(a) & np.isfinite(b)
    distance, allowed = np.abs(a - b), atol + rtol * np.abs(b)
    close = (a == b) | (finite & (distance <= allowed)) | (equal_nan & np.isnan(a) & np.isnan(b))
    form = dtypes.format_of(m.dtype())
    # The dtype may hold rtol and atol as subnormals, and integers are compared in float32.
    margin = 8 * form.roundoff * allowed + form.smallest_subnormal * (1 + np.abs(b))
    if x.dtype.name not in dtypes.INEXACT or y.dtype.name not in dtypes.INEXACT:
        margin = margin + 2.0**-22 * (np.abs(a) + np.abs(b) + allowed)
    return Output(close, open=finite & (x != y) & (np.abs(distance - allowed) <= margin))


_extreme = partial(
    elementwise, SELECTED, dtypes=dtypes.REALS, open_points="Which of +0 and -0 is the larger."
)
_WITH_NANS = [1.0, nan, 3.0, nan], [2.0, 5.0, nan, nan]


@_extreme(examples=[Example(*_WITH_NANS, gives=[2.0, nan, nan, nan])])
def maximum(x: Value, y: Value) -> Output:
    """The larger of x and y, or NaN if either is NaN."""
    return Output(m.maximum(x, y), any_sign=(x == 0) & (y == 0))


@_extreme(examples=[Example(*_WITH_NANS, gives=[1.0, nan, nan, nan])])
def minimum(x: Value, y: Value) -> Output:
    """The smaller of x and y, or NaN if either is NaN."""
    return Output(m.minimum(x, y), any_sign=(x == 0) & (y == 0))


@_extreme(examples=[Example(*_WITH_NANS, gives=[2.0, 5.0, 3.0, nan])])
def fmax(x: Value, y: Value) -> Output:
    """The larger of x and y. A NaN counts only if both are NaN."""
    return Output(m.where((x >= y) | m.isnan(y), x, y), any_sign=(x == 0) & (y == 0))


@_extreme(examples=[Example(*_WITH_NANS, gives=[1.0, 5.0, 3.0, nan])])
def fmin(x: Value, y: Value) -> Output:
    """The smaller of x and y. A NaN counts only if both are NaN."""
    return Output(m.where((x <= y) | m.isnan(y), x, y), any_sign=(x == 0) & (y == 0))


def _bound(tensor: Value | None, name: str, number: float | None) -> Value | None:
    require(tensor is None or number is None, f"{name} is given both as a tensor and as a number")
    return tensor if number is None else scalars.scalar(name, scalars.saturated(number))


@elementwise(
    SELECTED,
    dtypes=dtypes.REALS,
    promotes=False,
    domain={"lower": (-3, 1), "upper": (1, 3)},
    more=[
        Sample((LENGTH,), (LENGTH,), None),
        Sample((LENGTH,), None, (LENGTH,)),
        Sample((LENGTH,), None, None, min=1.0, max=3.0),
        Sample((LENGTH,), None, None, max=0.1).only(dtypes.FLOATS),
    ],
    signed_zero=False,
    aliases=["clamp", "clip_by_value", "clip_by_value_v2"],
    open_points="A lower bound above the upper one, and the sign of a zero result. "
    + scalars.UNFIT_FOR_INTEGERS,
    examples=[
        Example([-2.0, 0.5, 9.0, nan], 0.0, 1.0, gives=[0.0, 0.5, 1.0, nan]),
        Example([1.0, 1.0], [nan, 3.0], [2.0, 2.0], gives=[nan, None]),
        Example([-5, 5], max=2, gives=[-5, 2], of="int32"),
        Example([-5, 5], min=0, max=255, gives=[0, 5], of="int8"),
    ],
)
def clip(
    x: Value,
    lower: Value | None = None,
    upper: Value | None = None,
    *,
    min: float | None = None,
    max: float | None = None,
) -> Output:
    """x held between two bounds, each a tensor, a number or absent. Any NaN gives NaN."""
    low, high = _bound(lower, "min", min), _bound(upper, "max", max)
    raised = x if low is None else m.maximum(x, low)
    crossed = low is not None and high is not None and low > high
    clipped = raised if high is None else m.minimum(raised, high)
    return Output(clipped, open=crossed, customary=scalars.unfit_for_integers(min, max))


def _clip_kinks(
    x: Value, lower: Value | None, upper: Value | None, *, min: float | None, max: float | None
) -> Array:
    low, high = _bound(lower, "min", min), _bound(upper, "max", max)
    kinks = np.zeros(x.shape, bool)
    for bound in (low, high):
        kinks |= bound is not None and x == bound
    return kinks | (low is not None and high is not None and low >= high)


@elementwise(
    SELECTED,
    dtypes=dtypes.ALL,
    aliases=["select", "select_v2"],
    examples=[Example([True, False], [1.0, nan], [nan, -0.0], gives=[1.0, -0.0])],
)
def where(condition: Mask, x: Value, y: Value) -> Value:
    """x where the condition holds, and y elsewhere."""
    return m.where(condition, x, y)


@elementwise(
    SELECTED,
    dtypes=dtypes.ALL,
    variants=[{"value": 1.0}],
    more=[
        Sample((LENGTH,), (LENGTH,), value=value).only(dtypes.FLOATS[:4]) for value in (-inf, 0.1)
    ],
    examples=[Example([1.0, nan, 3.0], [False, True, True], value=-inf, gives=[1.0, -inf, -inf])],
)
def masked_fill(x: Value, mask: Mask, *, value: float) -> Value:
    """x with `value` wherever the mask holds."""
    filled = m.where(mask, scalars.stored_scalar("value", value), x)
    return m.make_complex(filled.real, filled.imag) if x.is_complex else filled


@_relation(
    dtypes=dtypes.REALS,
    promotes=False,
    signed_zero=False,
    open_points="The step at NaN.",
    examples=[Example([-2.0, -0.0, 1e-30], [0.5, 0.5, nan], gives=[0.0, 0.5, 1.0])],
)
def heaviside(x: Value, values: Value) -> Output:
    """0 where x is negative, 1 where it is positive, and `values` where it is zero."""
    step = m.where(x > 0, 1, m.where(x < 0, 0, x))
    return Output(m.where(x == 0, values, step), customary=m.isnan(x))


GRADIENTS = [
    *(backward(op, kinks=lambda x, y: x == y) for op in (maximum, minimum, fmax, fmin)),
    backward(clip, kinks=_clip_kinks),
    backward(where, nonfinite=Latitude.FIXED),
    backward(masked_fill, nonfinite=Latitude.FIXED),
]
