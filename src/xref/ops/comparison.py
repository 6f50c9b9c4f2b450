"""Comparing and selecting, element by element."""

from math import nan

from xref.spec import ALL, REALS, Example, Mask, Output, Value, elementwise, m
from xref.spec.accuracy import SELECTED


@elementwise(
    SELECTED,
    dtypes=REALS,
    open_points="Which of +0 and -0 is the larger.",
    examples=[Example([1.0, nan, 3.0], [2.0, 5.0, nan], gives=[2.0, nan, nan])],
)
def maximum(x: Value, y: Value) -> Output:
    """The larger of x and y, or NaN if either is NaN."""
    return Output(m.maximum(x, y), any_sign=(x == 0) & (y == 0))


@elementwise(
    SELECTED,
    dtypes=ALL,
    aliases=["select", "select_v2"],
    examples=[Example([True, False], [1.0, nan], [nan, -0.0], gives=[1.0, -0.0])],
)
def where(condition: Mask, x: Value, y: Value) -> Value:
    """x where the condition holds, and y elsewhere."""
    return m.where(condition, x, y)
