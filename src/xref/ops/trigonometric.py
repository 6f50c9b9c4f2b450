"""Trigonometric and hyperbolic functions, and their inverses."""

from math import inf

from xref.spec import Example, Value, backward, elementwise, m


@elementwise(
    signed_zero=True,
    examples=[Example([-0.0, 0.5, inf], gives=[-0.0, 0.46211716, 1.0])],
)
def tanh(x: Value) -> Value:
    """The hyperbolic tangent."""
    return m.tanh(x)


tanh_backward = backward(
    tanh, examples=[Example([2.0, 1.0], [0.0, 10.5], gives=[2.0, 3.0330243e-09])]
)
