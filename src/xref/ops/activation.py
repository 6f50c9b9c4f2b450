"""Activation functions."""

from math import inf
from typing import Literal

from xref.spec import Example, Latitude, Value, elementwise, m


@elementwise(
    variants=[{}, {"approximate": "tanh"}],
    nonfinite=Latitude.LIMIT,
    examples=[
        Example([1.0, -6.25, -inf], gives=[0.84134475, -1.2826646e-09, -0.0]),
        Example([1.0], approximate="tanh", gives=[0.84119199]),
    ],
)
def gelu(x: Value, *, approximate: Literal["none", "tanh"] = "none") -> Value:
    """x times the normal distribution function of x, or with approximate="tanh",
    x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2."""
    if approximate == "tanh":
        share = m.sigmoid(2 * m.sqrt(2 / m.pi()) * (x + m.lift(44715) / 10**6 * x * x * x))
    else:
        share = m.erfc(-x / m.sqrt(2)) / 2
    # The textbook forms add 1 to a term near -1.
    return m.where(x == -inf, -0.0, x * m.through(share, 0.5))
