"""What operators that go by the order of elements share."""

from collections.abc import Iterator

import numpy as np

from xref.numerics.rounding import widest
from xref.spec import INEXACT, Array, Claim


def order_of(keys: Array, axis: int, descending: bool = False) -> Array:
    """The positions that sort the keys, with NaN as the largest and ties left in their order."""
    if not descending:
        return np.argsort(keys, axis, kind="stable")
    backwards = np.argsort(np.flip(keys, axis), axis, kind="stable")
    return np.asarray(keys.shape[axis] - 1 - np.flip(backwards, axis))


def comparable(array: Array) -> Array:
    """The same values in a dtype that NumPy sorts properly."""
    return widest(array) if array.dtype.name in INEXACT else array


def count_unequal(first: Array, second: Array) -> int:
    """How many elements differ. A NaN is the same as any other."""
    return int(np.count_nonzero((first != second) & ((first == first) | (second == second))))


def claims_of_indices(values: Array, indices: Array, x: Array, axis: int) -> Iterator[Claim]:
    inside = (indices >= 0) & (indices < x.shape[axis])
    yield Claim("every index lies inside the axis", np.count_nonzero(~inside))
    if inside.all():
        chosen = np.take_along_axis(x, indices.astype(np.int64), axis)
        yield Claim("each index points at its value", count_unequal(chosen, values))
