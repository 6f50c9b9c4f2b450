"""What the operators that only copy elements have in common."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from typing_extensions import Unpack

from xref.base.dtypes import ALL
from xref.base.limits import check_rank
from xref.numerics.value import check_size
from xref.ops.common.scalars import constant, fits
from xref.spec import Array, Output, Value, backward, m, operator
from xref.spec.accuracy import SELECTED
from xref.spec.answer import Latitude
from xref.spec.checks import broadcast, require
from xref.spec.declare import Declare, Traits
from xref.spec.operator import Formula, Operator
from xref.spec.sample import Samples, Shape

_Tensor = TypeVar("_Tensor", Value, Array)


def moving(samples: Samples, **traits: Unpack[Traits]) -> Declare:
    """An operator of any dtype whose every output element is an input element or a constant."""
    traits.setdefault("dtypes", ALL)
    return operator(SELECTED, samples, **traits)


def backward_of_linear(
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


def picked(x: _Tensor, subscript: Sequence[Any]) -> _Tensor:
    """x[subscript] for index arrays and whole slices, once the size of the result is checked."""
    indices: list[Shape] = [entry.shape for entry in subscript if not isinstance(entry, slice)]
    sliced: list[int] = [
        x.shape[n] for n, entry in enumerate(subscript) if isinstance(entry, slice)
    ]
    check_size([*broadcast((), *indices), *sliced, *x.shape[len(subscript) :]])
    result: _Tensor = x[tuple(subscript)]
    return result


def flat(x: Value) -> Value:
    return x.reshape(x.size)


def places(shape: Sequence[int]) -> Array:
    """Each element's position in row-major order."""
    return np.arange(math.prod(shape)).reshape(shape)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The subscript that applies an index or a slice to one axis."""
    return (*[slice(None)] * axis, index)


def joined(tensors: Sequence[Value], axis: int) -> Value:
    """The tensors end to end along an axis that is counted from the front."""
    others = {(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in tensors}
    require(len(others) == 1, f"the shapes may differ only on axis {axis}")
    return m.concat(tensors, axis)


def filled_in(arrange: Callable[[Array], Array], x: Value, fill: float = 0) -> Output:
    """x rearranged by a NumPy function that adds zeros, with `fill` in their place."""
    labels = np.asarray(arrange(places(x.shape) + 1))
    elements = m.concat([constant(fill).reshape(1), flat(x)])
    return Output(elements[labels], open=not fits(fill) and labels == 0)
