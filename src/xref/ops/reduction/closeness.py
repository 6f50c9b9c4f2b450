"""Comparisons of whole tensors."""

from math import inf, nan

import numpy as np

from xref.base import dtypes
from xref.ops.elementwise.comparison import isclose
from xref.spec import Array, Example, Input, Output, Raw, Sample, Value, broadcast, operator
from xref.spec.accuracy import SELECTED

FAMILY = "comparison"
_ONES = Input((5, 35), fill=1)
_BUT_THE_LAST = Input((5, 35), values=(1,) * 174 + (0,))
_SAMPLES = [
    Sample(_ONES, _ONES),
    Sample(_ONES, _BUT_THE_LAST),
    Sample((5, 35), (5, 35)),
    Sample((), ()).edge("scalar"),
    Sample((0, 3), (0, 3)).edge("empty"),
    Sample(*[Input((2,), values=(nan, 1))] * 2).only(dtypes.FLOATS).edge("NaN in both"),
]


@operator(
    SELECTED,
    [*_SAMPLES, Sample(_ONES, Input((35,), fill=1)).edge("other shapes")],
    dtypes=dtypes.ALL,
    examples=[
        Example([1.0, -0.0], [1.0, 0.0], gives=True),
        Example([1.0, 1.0], [1.0], gives=False),
        Example([nan], [nan], gives=False),
    ],
)
def array_equal(x: Value, y: Value) -> Array:
    """Whether x and y have one shape and equal elements. NaN equals nothing."""
    return np.asarray(x.shape == y.shape and np.all(x == y))


@operator(
    SELECTED,
    [
        *_SAMPLES,
        Sample(_ONES, _BUT_THE_LAST, atol=1.5, equal_nan=True),
        Sample(_ONES, Input((35,), fill=1)).edge("broadcast"),
        Sample((5, 35), (5, 4)).invalid("shapes that do not broadcast"),
    ],
    dtypes=dtypes.INEXACT,
    open_points=isclose.open_points,
    examples=[
        Example([1.0, inf], [1.000001, inf], gives=True),
        Example([1.0, 1.0], [1.0, 1.001], gives=False),
        Example([nan], [nan], equal_nan=True, gives=True),
    ],
)
def allclose(
    x: Raw, y: Raw, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Output:
    """Whether isclose holds of every pair of elements."""
    broadcast(x.shape, y.shape)
    each = isclose.formula(x, y, rtol=rtol, atol=atol, equal_nan=equal_nan)
    is_open = np.any(each.open) and np.all(each.value | each.open)
    return Output(np.asarray(np.all(each.value)), open=bool(is_open))
