"""The largest and smallest elements along axes, and their positions."""

from functools import partial
from math import nan

from xref.ops.common.rank_zero import scalar_has_an_axis
from xref.ops.common.reducing import as_rows, extreme, extreme_at, kinks_by_row, ties
from xref.spec import REALS, Axis, Example, Operator, Output, Value, backward, m, reduction, require
from xref.spec.accuracy import SELECTED

FAMILY = "extremes"
_selection = partial(reduction, SELECTED, dtypes=REALS, signed_zero=False)
_ROWS = [[1.0, 7.0, 7.0], [9.0, 0.0, 0.0]]


def _extreme(x: Value, axis: Axis, keepdims: bool, largest: bool) -> Output:
    rows, shape = as_rows(x, axis, keepdims)
    if rows.shape[1] == 0:
        return Output(m.zeros(shape), open=True)
    return Output(extreme(rows, largest).reshape(*shape))


def _located(x: Value, axis: int | None, keepdims: bool, largest: bool) -> tuple[Value, Output]:
    rows, shape = as_rows(x, axis, keepdims)
    require(rows.shape[1] > 0, "an empty axis has no largest or smallest element")
    positions = extreme_at(rows, largest)
    values = m.take_along_axis(rows, positions, 1).reshape(*shape)
    return values, Output(positions.reshape(shape), customary=m.isnan(values), is_index=True)


def _gradient(op: Operator, largest: bool, gives: list[list[float]]) -> Operator:
    example = Example([4.0, 6.0], _ROWS, axis=1, gives=gives)
    return backward(op, kinks=kinks_by_row(partial(ties, largest=largest)), examples=[example])


@_selection(
    aliases=["amax", "reduce_max"],
    open_points="The maximum of nothing.",
    examples=[Example([[1.0, 2.0], [nan, 3.0]], axis=1, gives=[2.0, nan])],
)
def max_(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Output:
    """The largest element along the axes, or NaN if there is one."""
    return _extreme(x, axis, keepdims, largest=True)


@_selection(
    aliases=["amin", "reduce_min"],
    open_points="The minimum of nothing.",
    examples=[
        Example([[1.0, 2.0], [3.0, nan]], axis=1, gives=[1.0, nan]),
        Example([5, -128, 127], gives=-128, of="int8"),
    ],
)
def min_(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Output:
    """The smallest element along the axes, or NaN if there is one."""
    return _extreme(x, axis, keepdims, largest=False)


max_backward = _gradient(max_, True, [[0.0, 2.0, 2.0], [6.0, 0.0, 0.0]])
min_backward = _gradient(min_, False, [[4.0, 0.0, 0.0], [0.0, 3.0, 3.0]])


@scalar_has_an_axis
@_selection(empty=False, examples=[Example(_ROWS, axis=1, gives=([1.0, 0.0], [7.0, 9.0]))])
def aminmax(x: Value, *, axis: int | None = None, keepdims: bool = False) -> list[Value]:
    """The smallest and the largest element along an axis or of all, or NaN if there is one."""
    return [_located(x, axis, keepdims, largest)[0] for largest in (False, True)]


@_selection(
    empty=False,
    aliases=["arg_max_v2"],
    open_points="Whether a NaN counts as the largest element.",
    examples=[Example(_ROWS, axis=1, gives=[1, 0])],
)
def argmax(x: Value, *, axis: int | None = None, keepdims: bool = False) -> Output:
    """The first position of the largest element along an axis, or in the flattened tensor."""
    return _located(x, axis, keepdims, largest=True)[1]


@_selection(
    empty=False,
    open_points="Whether a NaN counts as the smallest element.",
    examples=[Example(_ROWS, axis=1, gives=[0, 1])],
)
def argmin(x: Value, *, axis: int | None = None, keepdims: bool = False) -> Output:
    """The first position of the smallest element along an axis, or in the flattened tensor."""
    return _located(x, axis, keepdims, largest=False)[1]


_with_position = partial(_selection, empty=False, open_points="The position where there is a NaN.")


@scalar_has_an_axis
@_with_position(aliases=["max_dim"], examples=[Example(_ROWS, gives=([7.0, 9.0], [1, 0]))])
def max_with_indices(x: Value, *, axis: int = -1, keepdims: bool = False) -> tuple[Value, Output]:
    """The largest element along an axis, or NaN if there is one, and then its first position."""
    return _located(x, axis, keepdims, largest=True)


@scalar_has_an_axis
@_with_position(aliases=["min_dim"], examples=[Example(_ROWS, gives=([1.0, 0.0], [0, 1]))])
def min_with_indices(x: Value, *, axis: int = -1, keepdims: bool = False) -> tuple[Value, Output]:
    """The smallest element along an axis, or NaN if there is one, and then its first position."""
    return _located(x, axis, keepdims, largest=False)


max_with_indices_backward = _gradient(max_with_indices, True, [[0.0, 4.0, 0.0], [6.0, 0.0, 0.0]])
min_with_indices_backward = _gradient(min_with_indices, False, [[4.0, 0.0, 0.0], [0.0, 6.0, 0.0]])


@scalar_has_an_axis
@_with_position(examples=[Example(_ROWS, gives=([1, 0], [7.0, 9.0]))])
def arg_max_with_value(x: Value, *, axis: int = -1, keepdims: bool = False) -> tuple[Output, Value]:
    """The outputs of max_with_indices with the position first."""
    return _located(x, axis, keepdims, largest=True)[::-1]


@scalar_has_an_axis
@_with_position(examples=[Example(_ROWS, gives=([0, 1], [1.0, 0.0]))])
def arg_min_with_value(x: Value, *, axis: int = -1, keepdims: bool = False) -> tuple[Output, Value]:
    """The outputs of min_with_indices with the position first."""
    return _located(x, axis, keepdims, largest=False)[::-1]
