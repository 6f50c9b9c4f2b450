"""What operators that go by the order of elements share."""

from collections.abc import Iterator
from math import inf, nan

import numpy as np

from xref.numerics.rounding import widest
from xref.spec import FLOATS, INEXACT, Array, Claim, Input, Sample

# Seeded floats never tie, and are never NaN.
TIES = Input((3, 35), values=tuple(n * n % 11 for n in range(105)))
_GAPS = Input((5, 35), values=tuple(n * 37 % 64 / 8 - 3 if n % 3 else nan for n in range(175)))
_NO_NUMBER = Input((4, 3), values=(nan, nan, nan, nan, -inf, nan, nan, inf, nan, 1, nan, 2))
NAN_SAMPLES = (
    Sample(_GAPS, axis=1).only(FLOATS),
    Sample(_GAPS, axis=0, keepdims=True).only(FLOATS),
    Sample(_NO_NUMBER, axis=1).only(FLOATS).edge("rows without a finite element"),
)


def order_of(keys: Array, axis: int, descending: bool = False) -> Array:
    """The positions that sort the keys, with NaN as the largest and ties left in their order."""
    if not descending:
        return np.argsort(keys, axis, kind="stable")
    backwards = np.argsort(np.flip(keys, axis), axis, kind="stable")
    return np.asarray(keys.shape[axis] - 1 - np.flip(backwards, axis))


def comparable(array: Array) -> Array:
    """The same values in a dtype that NumPy sorts properly."""
    return widest(array) if array.dtype.name in INEXACT else array


def repeated(keys: Array, axis: int) -> Array:
    """Where an element equals another along the axis."""
    order = order_of(keys, axis)
    rows = np.moveaxis(np.take_along_axis(keys, order, axis), axis, -1)
    tied = np.zeros(rows.shape, bool)
    tied[..., 1:] = rows[..., 1:] == rows[..., :-1]
    tied[..., :-1] |= tied[..., 1:]
    return np.take_along_axis(np.moveaxis(tied, -1, axis), np.argsort(order, axis), axis)


def count_unequal(first: Array, second: Array) -> int:
    """How many elements differ. A NaN is the same as any other."""
    return int(np.count_nonzero((first != second) & ((first == first) | (second == second))))


def claims_of_indices(values: Array, indices: Array, x: Array, axis: int) -> Iterator[Claim]:
    inside = (indices >= 0) & (indices < x.shape[axis])
    yield Claim("every index lies inside the axis", np.count_nonzero(~inside))
    if inside.all():
        chosen = np.take_along_axis(x, indices.astype(np.int64), axis)
        yield Claim("each index points at its value", count_unequal(chosen, values))
