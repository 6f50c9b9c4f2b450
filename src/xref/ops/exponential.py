"""Exponentials and logarithms."""

from math import inf, nan

from xref.spec import Example, Value, elementwise, m


@elementwise(
    signed_zero=True,
    examples=[Example([0.0, 1.0, -inf, 89.0], gives=[1.0, 2.7182818, 0.0, inf])],
)
def exp(x: Value) -> Value:
    """e to the power x."""
    return m.exp(x)


@elementwise(
    domain=(0.01, 8),
    signed_zero=True,
    examples=[Example([1.0, 2.0, -0.0, -1.0], gives=[0.0, 0.6931472, -inf, nan])],
)
def log(x: Value) -> Value:
    """The natural logarithm."""
    return m.log(x)
