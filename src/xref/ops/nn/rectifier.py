"""Activation functions made of straight pieces, or of those times x."""

from functools import partial
from math import inf, nan

from xref.base.dtypes import FLOATS, REALS, SIGNED
from xref.ops.common.derivatives import with_slope, within_rounding
from xref.ops.common.scalars import UNFIT_FOR_INTEGERS, saturated, unfit_for_integers
from xref.ops.common.tilings import by_channels
from xref.spec import Array, Example, Output, Sample, Value, backward, elementwise, m, operator
from xref.spec.accuracy import EXACT, ROUNDED, SELECTED
from xref.spec.answer import Latitude
from xref.spec.checks import require

FAMILY = "rectifier"
_ZERO_SIGN = "The sign of a zero result."
_ROUNDED_LIMIT = "Which side of a limit that the dtype cannot hold its rounded value falls on."
_rectifier = partial(elementwise, SELECTED, dtypes=REALS, signed_zero=False, open_points=_ZERO_SIGN)


def _at_rounded(x: Value, limit: float) -> Array:
    return (x == saturated(limit)) & (saturated(limit) != limit)


def _clamped(x: Value, low: float, high: float) -> Value:
    return m.where(x <= low, low, m.where(x >= high, high, x))


@_rectifier(examples=[Example([-1.0, 2.0, nan], gives=[0.0, 2.0, nan])])
def relu(x: Value) -> Value:
    """The larger of x and 0. NaN stays NaN."""
    return m.where(x <= 0, 0, x)


@_rectifier(domain=(-4, 8), examples=[Example([-1.0, 2.0, 7.0, nan], gives=[0.0, 2.0, 6.0, nan])])
def relu6(x: Value) -> Value:
    """x limited to the range from 0 to 6. NaN stays NaN."""
    return _clamped(x, 0, 6)


@elementwise(
    EXACT,
    dtypes=FLOATS + SIGNED,
    variants=[{}, {"min_val": -2.0, "max_val": 3.0}],
    more=[Sample((4, 16), min_val=1.0, max_val=-1.0).invalid("limits in the wrong order")],
    open_points=f"{_ZERO_SIGN} {UNFIT_FOR_INTEGERS}",
    examples=[Example([-2.0, 0.5, 3.0, nan], max_val=2.0, gives=[-1.0, 0.5, 2.0, nan])],
)
def hardtanh(x: Value, *, min_val: float = -1.0, max_val: float = 1.0) -> Output:
    """x limited to the range from min_val to max_val. NaN stays NaN."""
    require(min_val <= max_val, "min_val cannot be above max_val")
    clamped = _clamped(x, saturated(min_val), saturated(max_val))
    return Output(clamped, customary=unfit_for_integers(min_val, max_val))


@elementwise(
    EXACT,
    dtypes=FLOATS + SIGNED,
    variants=[{"threshold": 1.0, "value": -2.0}, {"threshold": -2.0, "value": 0.0}],
    open_points=f"{_ROUNDED_LIMIT} {UNFIT_FOR_INTEGERS}",
    examples=[Example([1.0, 1.5, nan], threshold=1.0, value=7.0, gives=[7.0, 1.5, nan])],
)
def threshold(x: Value, *, threshold: float, value: float) -> Output:
    """value where x is at most the threshold, and x elsewhere. NaN stays NaN."""
    unfixed = _at_rounded(x, threshold) | unfit_for_integers(threshold, value)
    return Output(m.where(x <= saturated(threshold), saturated(value), x), customary=unfixed)


@elementwise(
    variants=[{}, {"negative_slope": 0.25}],
    examples=[Example([2.0, -2.0, nan], gives=[2.0, -0.02, nan])],
)
def leaky_relu(x: Value, *, negative_slope: float = 0.01) -> Output:
    """x where x is positive, and negative_slope times x elsewhere."""
    return Output(m.where(x > 0, x, negative_slope * x), limit=(x == -inf) & (negative_slope == 0))


@operator(
    ROUNDED,
    [
        Sample((3, 9, 4), (9,)),
        Sample((4, 16), (16,)),
        Sample((4, 16), (1,)),
        Sample((259,), ()),
        Sample((), ()).edge("scalar"),
        Sample((0, 3), (3,)).edge("empty"),
        Sample((2, 3, 2, 1, 2, 1, 2, 1, 2), (3,)).edge("rank 9"),
        Sample((3, 9, 4), (4,)).invalid("a weight for the wrong axis"),
    ],
    open_points=_ZERO_SIGN,
    examples=[Example([[-2.0, -2.0], [3.0, -4.0]], [0.5, 2.0], gives=[[-1.0, -4.0], [3.0, -8.0]])],
    tiling=by_channels,
)
def prelu(x: Value, weight: Value) -> Value:
    """x where x is positive, and weight times x elsewhere. There is one weight for each channel,
    on axis 1, or one for all."""
    channels = x.shape[1] if x.ndim > 1 else 1
    require(weight.ndim <= 1, "weight must be a scalar or a vector")
    require(weight.size in (1, channels), f"weight needs 1 or {channels} elements")
    slopes = weight.reshape(*((weight.size, *[1] * (x.ndim - 2)) if x.ndim > 1 else ()))
    return m.where(x > 0, x, slopes * x)


@elementwise(
    EXACT,
    variants=[{}, {"lambd": 1.5}],
    open_points=_ROUNDED_LIMIT,
    examples=[Example([0.5, -0.75, nan], gives=[0.0, -0.75, nan])],
)
def hardshrink(x: Value, *, lambd: float = 0.5) -> Output:
    """0 where |x| is at most lambd, and x elsewhere. NaN stays NaN."""
    return Output(m.where(abs(x) <= saturated(lambd), 0, x), customary=_at_rounded(abs(x), lambd))


@elementwise(
    variants=[{}, {"lambd": 1.5}],
    more=[Sample((4, 16), lambd=-1.0).invalid("a negative lambd")],
    examples=[Example([0.25, -0.75, 2.0, nan], gives=[0.0, -0.25, 1.5, nan])],
)
def softshrink(x: Value, *, lambd: float = 0.5) -> Value:
    """x moved towards 0 by lambd, and no further than 0. NaN stays NaN."""
    require(lambd >= 0, "lambd cannot be negative")
    return m.maximum(x - lambd, 0) + m.minimum(x + lambd, 0)


def _line(x: Value, alpha: float = 1 / 6, beta: float = 0.5) -> Value:
    return (x / 6 if alpha == 1 / 6 else alpha * x) + beta


def _at_corners(x: Value, *, alpha: float = 1 / 6, beta: float = 0.5) -> Array:
    line = _line(x, alpha, beta)
    return within_rounding(line, 0, beta) | within_rounding(line, 1, max(abs(beta), 1))


def _slope_of_hardsigmoid(x: Value, *, alpha: float, beta: float) -> Value:
    line = _line(x, alpha, beta)
    return m.where((line > 0) & (line < 1), m.lift(1) / 6 if alpha == 1 / 6 else m.lift(alpha), 0)


@elementwise(
    variants=[{}, {"alpha": 0.25, "beta": 0.375}],
    examples=[
        Example([-3.0, 1.5, inf, nan], gives=[0.0, 0.75, 1.0, nan]),
        Example([1.0], alpha=0.2, gives=[0.7]),
    ],
)
def hardsigmoid(x: Value, *, alpha: float = 1 / 6, beta: float = 0.5) -> Value:
    """alpha x + beta, limited to the range from 0 to 1. The default alpha is exactly 1/6."""
    return m.clip(_line(x, alpha, beta), 0, 1)


@elementwise(
    nonfinite=Latitude.LIMIT,
    aliases=["hard_silu"],
    examples=[Example([-inf, -1.5, 1.5, 4.0], gives=[-0.0, -0.375, 1.125, 4.0])],
)
def hardswish(x: Value) -> Value:
    """x hardsigmoid(x)."""
    return with_slope(
        x,
        lambda x: m.where(x == -inf, -0.0, x * m.clip(_line(x), 0, 1)),
        # By the product rule the slope is hardsigmoid(x) + x / 6, whose terms cancel at -1.5.
        lambda x: m.where(x <= -3, 0, m.where(x >= 3, 1, m.through(x / 3 + 0.5, abs(x) / 3 + 0.5))),
    )


GRADIENTS = [
    backward(
        relu,
        accuracy=EXACT,
        kinks=lambda x: x == 0,
        aliases=["relu_grad"],
        examples=[Example([5.0, 5.0], [-1.0, 2.0], gives=[0.0, 5.0])],
    ),
    backward(relu6, accuracy=EXACT, kinks=lambda x: (x == 0) | (x == 6), aliases=["relu6_grad"]),
    backward(
        hardtanh,
        accuracy=EXACT,
        kinks=lambda x, *, min_val, max_val: (x == saturated(min_val)) | (x == saturated(max_val)),
    ),
    backward(
        threshold, accuracy=EXACT, kinks=lambda x, *, threshold, value: x == saturated(threshold)
    ),
    backward(leaky_relu, kinks=lambda x, *, negative_slope: x == 0, aliases=["leaky_relu_grad"]),
    backward(prelu, kinks=lambda x, weight: [x == 0, False]),
    backward(hardshrink, accuracy=EXACT, kinks=lambda x, *, lambd: abs(x) == saturated(lambd)),
    backward(
        softshrink,
        derivative=lambda x, *, lambd: m.where(abs(x) > lambd, 1, 0),
        accuracy=EXACT,
        kinks=lambda x, *, lambd: abs(x) == saturated(lambd),
    ),
    backward(hardsigmoid, derivative=_slope_of_hardsigmoid, kinks=_at_corners),
    backward(hardswish, kinks=_at_corners, aliases=["hard_swish_grad_v2"]),
]
