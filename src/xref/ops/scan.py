"""Running totals along an axis."""

from xref.ops._reducing import INTEGER_TOTALS, widened_integer
from xref.spec import NUMBERS, Example, Value, axis_of, m, reduction, require
from xref.spec.accuracy import ACCUMULATED


def _scanned_axis(x: Value, axis: int | None) -> int:
    require(axis is not None or x.ndim == 1, "axis is required unless x has one dimension")
    return axis_of(axis or 0, x.ndim)


@reduction(
    ACCUMULATED,
    dtypes=NUMBERS,
    variants=[{}, {"include_initial": True}],
    works_in=widened_integer,
    conventions=INTEGER_TOTALS,
    aliases=["cumsum"],
    examples=[Example([1.0, 2.0, 4.0], include_initial=True, gives=[0.0, 1.0, 3.0, 7.0])],
)
def cumulative_sum(x: Value, *, axis: int | None = None, include_initial: bool = False) -> Value:
    """The running sum along an axis, after a leading 0 if include_initial is set."""
    axis = _scanned_axis(x, axis)
    totals = m.cumsum(x, axis)
    if not include_initial:
        return totals
    return m.concat([m.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :])), totals], axis)
