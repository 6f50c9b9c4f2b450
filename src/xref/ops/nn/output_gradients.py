"""Gradients that take a function's output y, and not its input."""

from functools import partial

from xref.spec import Example, Latitude, Output, Value, elementwise
from xref.spec.accuracy import PROPAGATED

FAMILY = "output_gradients"
_gradient = partial(
    elementwise,
    PROPAGATED,
    promotes=False,
    nonfinite=Latitude.CUSTOMARY,
    open_points="Gradients at NaN or infinity.",
)


@_gradient(domain={"y": (-1, 1)}, examples=[Example([0.5, 1.0], [2.0, 2.0], gives=[1.5, 0.0])])
def tanh_grad(y: Value, dy: Value) -> Value:
    """dy (1 - y^2), where y is the output of tanh."""
    return dy * (1 - y * y)


@_gradient(domain={"y": (0, 1)}, examples=[Example([0.25], [2.0], gives=[0.375])])
def sigmoid_grad(y: Value, dy: Value) -> Value:
    """dy y (1 - y), where y is the output of sigmoid."""
    return dy * y * (1 - y)


@_gradient(domain={"y": (0.1, 4)}, examples=[Example([4.0], [2.0], gives=[0.25])])
def sqrt_grad(y: Value, dy: Value) -> Output:
    """dy / (2 y), where y is the output of sqrt."""
    return Output(0.5 * dy / y, customary=(y == 0) & (dy == 0))


@_gradient(domain={"y": (0.1, 4)}, examples=[Example([2.0], [3.0], gives=[-12.0])])
def rsqrt_grad(y: Value, dy: Value) -> Value:
    """-dy y^3 / 2, where y is the output of rsqrt."""
    return -0.5 * (dy * y) * (y * y)


@_gradient(aliases=["inv_grad"], examples=[Example([2.0], [3.0], gives=[-12.0])])
def reciprocal_grad(y: Value, dy: Value) -> Value:
    """-dy y^2, where y is the output of reciprocal."""
    return -dy * y * y
