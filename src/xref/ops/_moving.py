"""What the operators that only copy elements have in common."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from xref import dtypes
from xref.limits import check_rank
from xref.numerics.rounding import convert
from xref.numerics.value import check_size
from xref.spec import ALL, Array, Latitude, Operator, Output, Value, backward, m, operator, require
from xref.spec.accuracy import SELECTED
from xref.spec.declare import Declare, Traits
from xref.spec.operator import Formula
from xref.spec.sample import Samples

MATRIX = (5, 7)
BOX = (3, 4, 5)
EMPTY = (3, 0, 5)
RANK_9 = (2, 1, 2, 1, 3, 1, 2, 1, 2)

UNFIT_CONSTANT = "A constant that the dtype cannot hold."


def moving(samples: Samples, **traits: Unpack[Traits]) -> Declare:
    """An operator of any dtype whose every output element is an input element or a constant."""
    traits.setdefault("dtypes", ALL)
    return operator(SELECTED, samples, **traits)


def linear_backward(
    op: Operator, kinks: Formula | None = None, **traits: Unpack[Traits]
) -> Operator:
    """The gradient of a linear operator, which NaN and infinity leave well defined."""
    traits["nonfinite"] = Latitude.FIXED
    return backward(op, kinks=kinks, **traits)


def result_shape(sizes: Sequence[int]) -> tuple[int, ...]:
    """A shape that attributes ask for, checked before anything of that size is made."""
    require(min(sizes, default=0) >= 0, f"shape {list(sizes)} has a negative size")
    check_size([size for size in sizes if size])
    check_rank(len(sizes))
    return tuple(sizes)


def flat(x: Value) -> Value:
    return x.reshape(x.size)


def places(shape: Sequence[int]) -> Array:
    """Each element's position in row-major order."""
    return np.arange(math.prod(shape)).reshape(shape)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The subscript that applies an index or a slice to one axis."""
    return (*[slice(None)] * axis, index)


def fits(number: float) -> bool:
    """Whether the working dtype holds a constant, after rounding if it is a floating one."""
    if m.is_integer():
        low, high = dtypes.integer_range(m.dtype())
        return low <= number <= high and number == int(number)
    form = dtypes.format_of(m.dtype())
    return form.has_infinity if abs(number) == math.inf else not abs(number) > form.largest


def constant(number: float) -> Value:
    """A constant as the working dtype holds it, or zero if it cannot."""
    if m.is_integer():
        return m.exactly(np.asarray(int(number) if fits(number) else 0, m.dtype()))
    return m.exactly(convert(np.asarray(float(number) if fits(number) else 0.0), m.dtype()))


def filled_in(arrange: Callable[[Array], Array], x: Value, fill: float = 0) -> Output:
    """x rearranged by a NumPy function that adds zeros, with `fill` in their place."""
    labels = np.asarray(arrange(places(x.shape) + 1))
    elements = m.concat([constant(fill).reshape(1), flat(x)])
    return Output(elements[labels], open=not fits(fill) and labels == 0)
