"""Writing into a tensor along an axis, by subscript or by mask."""

from functools import partial
from math import nan
from typing import Any, Literal

import numpy as np

from xref.base.dtypes import FLOATS, INEXACT, NUMBERS, REALS
from xref.ops.common.copying import backward_of_linear, filled_in, moving, places, result_shape
from xref.ops.common.groups import COMPLEX_PRODUCTS, Reduce
from xref.ops.common.indices import (
    elements_named,
    slices_named,
    subscripted,
    within,
    within_every_axis,
)
from xref.ops.common.outputs import nonfinite_complex, value_of
from xref.ops.common.samples import BOX, MANY_ONES, MATRIX, TWO_BY_THREE
from xref.ops.common.scalars import UNFIT_CONSTANT, scaled_by
from xref.ops.common.tilings import beside_axis
from xref.ops.indexing._writes import (
    DUPLICATE_INDICES,
    Writes,
    combined,
    one_update_stays,
    overwritten,
)
from xref.spec import Array, Example, Input, Output, Sample, Value, m, operator
from xref.spec.accuracy import ACCUMULATED, PROPAGATED
from xref.spec.checks import broadcast, require
from xref.spec.signature import Index, Mask

FAMILY = "indexing"
_DISTINCT = Input((3,), values=(3, 0, 2))
_DISTINCT_ROWS = Input((2, 3), values=(3, 0, 2, 1, 2, 0))
_PAST_THE_END = Sample((3,), Input((2,), fill=3), (2,)).invalid("an index past the end")
_writing = partial(moving, domain={"index": within("x")}, tiling=beside_axis)
_combining = partial(operator, domain={"index": within("x")}, tiling=beside_axis)


def _by_element(x: Value | Array, index: Array, src: Value | Array, *, axis: int) -> Writes:
    if not index.size:
        nowhere = elements_named(x.shape, index, axis).ravel()
        return Writes(nowhere, nowhere)
    shape, sizes = src.shape or (1,), index.shape or (1,)
    require(len(shape) == len(sizes), "index and src must have the same rank")
    require(all(np.less_equal(sizes, shape)), "index is larger than src")
    sources = places(shape)[tuple(map(slice, sizes))]
    return Writes(elements_named(x.shape, index, axis).ravel(), sources.ravel())


def _by_slice(x: Value | Array, index: Array, source: Value | Array, *, axis: int) -> Writes:
    targets = slices_named(x.shape, index, axis)
    fits = (source.shape or (1,)) == (targets.shape or (1,))
    require(fits, f"source must have shape {list(targets.shape)}")
    return Writes(targets.ravel(), np.arange(source.size))


def _by_subscript(
    x: Value | Array, indices: list[Array], values: Value | Array, **_: Any
) -> Writes:
    targets = subscripted(x.shape, indices, from_end=True)
    shape = values.shape
    while len(shape) > targets.ndim and shape[0] == 1:
        shape = shape[1:]
    fits = broadcast(shape, targets.shape) == targets.shape
    require(fits, f"values must broadcast to {list(targets.shape)}")
    return Writes.of(targets, shape)


@_writing(
    [
        Sample((2, 5), _DISTINCT_ROWS, (2, 3), axis=-1),
        Sample(MATRIX, _DISTINCT_ROWS, (2, 3)),
        Sample(MATRIX, (9, 7), (9, 7)),
        Sample(BOX, Input((2, 6, 5), "int32"), (3, 6, 5), axis=1).edge("an index smaller than src"),
        Sample((3,), (0,), (0,)).edge("nothing to write"),
        _PAST_THE_END,
    ],
    verify=one_update_stays(_by_element),
    aliases=["scatter_elements", "put_along_axis"],
    open_points=DUPLICATE_INDICES,
    examples=[
        Example(TWO_BY_THREE, [[1, 0]], [[8.0, 9.0]], gives=[[1.0, 9.0, 3.0], [8.0, 5.0, 6.0]])
    ],
)
def scatter(x: Value, index: Index, src: Value, *, axis: int = 0) -> Output:
    """x with each element of src written at its own place, which along axis is given by index."""
    return overwritten(x, src, _by_element(x, index, src, axis=axis))


@_combining(
    ACCUMULATED,
    [
        Sample(MATRIX, (9, 7), (9, 7)),
        Sample(BOX, Input((2, 6, 5), "int32"), (2, 6, 5), axis=-2),
        Sample(BOX, (2, 6, 5), (3, 6, 5), axis=1).edge("an index smaller than src"),
        Sample((3,), (0,), (0,)).edge("nothing to add"),
        Sample((2,), MANY_ONES, MANY_ONES).edge("one crowded position"),
        _PAST_THE_END,
    ],
    dtypes=NUMBERS,
    examples=[Example([1.0, 1.0], [1, 1, 0], [2.0, 4.0, 8.0], gives=[9.0, 7.0])],
)
def scatter_add(x: Value, index: Index, src: Value, *, axis: int = 0) -> Output:
    """x with each element of src added at its own place, which along axis is given by index."""
    return combined(x, src, _by_element(x, index, src, axis=axis), "sum")


def _reductions(index: tuple[int, ...], *modes: str) -> list[Sample]:
    return [
        *(Sample(MATRIX, index, (6, 7), reduce=mode) for mode in modes),
        *(Sample(MATRIX, index, (6, 7), reduce=mode, include_self=False) for mode in modes),
        Sample((3,), (0,), (0,), reduce="mean", include_self=False).edge("nothing to reduce"),
        Sample((2,), MANY_ONES, MANY_ONES, reduce="mean").edge("one crowded position").only(FLOATS),
        _PAST_THE_END.but(attrs={"reduce": "prod"}),
    ]


def _reduced_into(
    x: Value, updates: Value, writes: Writes, reduce: Reduce, include_self: bool
) -> Output:
    require(not x.is_complex or reduce not in ("amax", "amin"), "complex numbers have no order")
    result = combined(x, updates, writes, reduce, include_self)
    if not (m.is_integer() and reduce == "mean"):
        return result
    totals = value_of(combined(x, updates, writes, "sum", include_self))
    return Output(result.value, open=m.overflows(totals))


_WRAPPED_MEAN = "An integer mean whose sum overflows."
_TO_REDUCE = [2.0, 3.0, 5.0], [0, 0, 1], [4.0, 6.0, -1.0]


@_combining(
    PROPAGATED,
    [
        *_reductions((6, 7), "amax", "amin", "sum", "prod", "mean"),
        Sample(BOX, (2, 6, 5), (3, 6, 5), axis=1, reduce="amin"),
    ],
    dtypes=REALS,
    tolerates=INEXACT,
    open_points=f"{_WRAPPED_MEAN} {COMPLEX_PRODUCTS}",
    examples=[
        Example(*_TO_REDUCE, reduce="prod", gives=[48.0, -3.0, 5.0]),
        Example(*_TO_REDUCE, reduce="mean", gives=[4.0, 1.0, 5.0]),
        Example(*_TO_REDUCE, reduce="amax", include_self=False, gives=[6.0, -1.0, 5.0]),
        Example([1.0], [0, 0], [nan, 2.0], reduce="amin", gives=[nan]),
        Example([0], [0], [-3], reduce="mean", gives=[-2], of="int32"),
    ],
)
def scatter_reduce(
    x: Value, index: Index, src: Value, *, reduce: Reduce, axis: int = 0, include_self: bool = True
) -> Output:
    """x with the elements of src that `scatter` would write to one place reduced into it.

    The element of x takes part if include_self. An integer mean is rounded down.
    """
    return _reduced_into(x, src, _by_element(x, index, src, axis=axis), reduce, include_self)


@_combining(
    PROPAGATED,
    [
        *_reductions((6,), "amax", "amin", "prod", "mean"),
        Sample(BOX, (6,), (3, 6, 5), axis=1, reduce="amin"),
    ],
    dtypes=REALS,
    open_points=_WRAPPED_MEAN,
    examples=[Example(*_TO_REDUCE, reduce="mean", include_self=False, gives=[5.0, -1.0, 5.0])],
)
def index_reduce(
    x: Value,
    index: Index,
    source: Value,
    *,
    reduce: Literal["prod", "mean", "amax", "amin"],
    axis: int = 0,
    include_self: bool = True,
) -> Output:
    """x with slice n of source reduced into slice index[n] along axis.

    The slice of x takes part if include_self. An integer mean is rounded down.
    """
    return _reduced_into(x, source, _by_slice(x, index, source, axis=axis), reduce, include_self)


@_combining(
    ACCUMULATED,
    [
        Sample(MATRIX, (9,), (9, 7)),
        Sample(BOX, Input((6,), "int32"), (3, 4, 6), axis=-1, alpha=3),
        Sample(BOX, (6,), (3, 6, 5), axis=1, alpha=-0.7).only(INEXACT),
        Sample((3,), (0,), (0,)).edge("nothing to add"),
        Sample((2,), MANY_ONES, MANY_ONES).edge("one crowded position"),
        _PAST_THE_END,
        Sample(MATRIX, (9,), (9, 6)).invalid("slices of another shape"),
    ],
    dtypes=NUMBERS,
    aliases=["inplace_index_add"],
    open_points=COMPLEX_PRODUCTS,
    examples=[Example(*_TO_REDUCE, alpha=2, gives=[22.0, 1.0, 5.0])],
)
def index_add(
    x: Value, index: Index, source: Value, *, axis: int = 0, alpha: int | float = 1
) -> Output:
    """x with alpha times slice n of source added to slice index[n] along axis."""
    writes = _by_slice(x, index, source, axis=axis)
    total = value_of(combined(x, scaled_by("alpha", alpha, source), writes, "sum"))
    return Output(total, limit=nonfinite_complex(total))


@_writing(
    [
        Sample(MATRIX, _DISTINCT, (3, 7)),
        Sample(BOX, _DISTINCT, (3, 4, 3), axis=-1),
        Sample(MATRIX, (9,), (9, 7)),
        Sample((3,), (0,), (0,)).edge("nothing to write"),
        _PAST_THE_END,
    ],
    verify=one_update_stays(_by_slice),
    open_points=DUPLICATE_INDICES,
    examples=[Example(TWO_BY_THREE, [2], [[8.0], [9.0]], axis=1, gives=[[1, 2, 8], [4, 5, 9]])],
)
def index_copy(x: Value, index: Index, source: Value, *, axis: int = 0) -> Output:
    """x with slice index[n] along axis replaced by slice n of source."""
    return overwritten(x, source, _by_slice(x, index, source, axis=axis))


@_writing(
    [
        Sample(MATRIX, (3,), value=1),
        Sample(BOX, Input((3,), range=(-5, 4)), axis=-1, value=0),
        Sample(BOX, (2,), axis=1, value=-0.7).only(INEXACT),
        Sample(MATRIX, (3,), value=-np.inf).edge("an infinite value").only(FLOATS),
        Sample(MATRIX, (0,), value=1).edge("nothing to fill"),
        Sample((3,), Input((2,), fill=3), value=1).invalid("an index past the end"),
    ],
    open_points=UNFIT_CONSTANT,
    examples=[Example(TWO_BY_THREE, [-1, 0], axis=1, value=9, gives=[[9, 2, 9], [9, 5, 9]])],
)
def index_fill(x: Value, index: Index, *, value: int | float, axis: int = 0) -> Output:
    """x with value in these slices along axis. A negative index counts from the end."""
    named = slices_named(x.shape, index, axis, from_end=True)
    return filled_in(lambda array: np.where(np.isin(places(x.shape), named), 0, array), x, value)


@operator(
    ACCUMULATED,
    [
        Sample(BOX, [(9,), (9,)], (9, 5), accumulate=True),
        Sample(MATRIX, [_DISTINCT, (3,)], (3,)),
        Sample(BOX, [(2, 1), Input((4,), range=(-4, 3))], (5,)),
        Sample(MATRIX, [Input((9,), "int32")], (), accumulate=True),
        Sample((3,), [(0,)], (0,)).edge("nothing to write"),
        Sample((2,), [MANY_ONES], MANY_ONES, accumulate=True).edge("one crowded position"),
        Sample((3,), [Input((2,), fill=3)], (2,)).invalid("an index past the end"),
        Sample(MATRIX, [(3,)], (3, 6)).invalid("values that do not broadcast"),
    ],
    dtypes=NUMBERS,
    domain={"indices": within_every_axis},
    verify=one_update_stays(_by_subscript),
    open_points=DUPLICATE_INDICES,
    examples=[
        Example(TWO_BY_THREE, ([0, 1], [-1, 0]), 9.0, gives=[[1, 2, 9], [9, 5, 6]]),
        Example([1.0, 1.0], ([1, 1],), [2.0, 4.0], accumulate=True, gives=[1.0, 7.0]),
    ],
)
def index_put(x: Value, indices: list[Index], values: Value, *, accumulate: bool = False) -> Output:
    """x with values written to x[indices[0], indices[1], ...], or added there if accumulate."""
    writes = _by_subscript(x, indices, values)
    return combined(x, values, writes, "sum") if accumulate else overwritten(x, values, writes)


@moving(
    [
        Sample(MATRIX, MATRIX, (35,)),
        Sample(BOX, (4, 1), (8, 9)),
        Sample(MATRIX, Input(MATRIX, fill=False), (0,)).edge("nothing to write"),
        Sample((), Input((), fill=True), (2,)).edge("scalar"),
        Sample(MATRIX, Input(MATRIX, fill=True), (34,)).invalid("too few elements in source"),
    ],
    examples=[
        Example(TWO_BY_THREE, [True, False, True], [7, 8, 9, 0, 1], gives=[[7, 2, 8], [9, 5, 0]])
    ],
)
def masked_scatter(x: Value, mask: Mask, source: Value) -> Output:
    """x with the first elements of source, in turn, wherever the mask holds. The two broadcast."""
    shape = result_shape(broadcast(x.shape, mask.shape))
    targets = np.flatnonzero(np.broadcast_to(mask, shape))
    require(len(targets) <= source.size, f"source needs at least {len(targets)} elements")
    return overwritten(x.broadcast_to(shape), source, Writes(targets, np.arange(len(targets))))


def _writes_collide(locate: Any, *inputs: Any, **attrs: Any) -> Any:
    return locate(*inputs, **attrs).collide()


GRADIENTS = [
    *map(backward_of_linear, (scatter_add, index_add, index_fill, masked_scatter)),
    *(
        backward_of_linear(
            op,
            kinks=partial(_writes_collide, locate),
            open_points="The gradients, once several updates go to one element.",
        )
        for op, locate in ((scatter, _by_element), (index_copy, _by_slice))
    ),
]
