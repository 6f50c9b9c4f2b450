"""Softmax and its kin."""

from math import inf

from xref.spec import Example, Output, Value, axis_of, m, reduction
from xref.spec.accuracy import PROPAGATED


@reduction(
    PROPAGATED,
    aliases=["softmax_v2"],
    open_points="A row that holds +inf, or nothing but -inf.",
    examples=[Example([0.0, 1.0, -inf], gives=[0.26894142, 0.73105858, 0.0])],
)
def softmax(x: Value, *, axis: int = -1) -> Value | Output:
    """exp(x) divided by its sum along an axis."""
    axis = axis_of(axis, x.ndim)
    if x.size == 0:
        return x
    peak = m.amax(x, axis).constant()
    weights = m.exp(x - peak)
    return Output(weights / weights.sum(axis, keepdims=True), customary=m.isinf(peak))
