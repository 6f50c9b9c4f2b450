"""Totals, means and truth tests along axes."""

from collections.abc import Callable
from functools import partial
from math import inf, nan

import numpy as np

from xref.base.dtypes import ALL, INEXACT
from xref.ops.common import reducing
from xref.ops.common.outputs import nonfinite_complex
from xref.ops.reduction._factors import FACTOR_SAMPLES, FACTORS, complex_overflow, product
from xref.records.kinds import Kind
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, reduction
from xref.spec.accuracy import ACCUMULATED, SELECTED
from xref.spec.answer import Latitude
from xref.spec.checks import axes_of
from xref.spec.operator import Convention
from xref.spec.signature import Axis, DType
from xref.spec.tiling import averaged, totals

FAMILY = "reduction"


@reducing.with_late_cast
@reducing.totalling(
    more=reducing.DTYPE_SAMPLES,
    aliases=["reduce_sum"],
    open_points="A value that an integer dtype cannot hold.",
    examples=[
        Example([[1.0, 2.0], [inf, -inf]], axis=1, gives=[3.0, nan]),
        Example([1e30, 1.0, -1e30], gives=1.0),
        Example([120, 90], gives=210, of="int8"),
        Example([[1.75, -2.5], [nan, 1.0]], axis=1, dtype="int32", gives=[-1, None]),
    ],
    tiling=totals,
)
def sum_(
    x: Value, *, axis: Axis = None, keepdims: bool = False, dtype: DType | None = None
) -> Output:
    """The sum along the axes, of x cast to dtype if that is given. Otherwise integers are summed
    in 64 bits. No axes means no summing."""
    axes = axes_of(axis, x.ndim)
    x, unfit = reducing.cast_first(x, dtype)
    return Output(x.sum(axes, keepdims), open=np.asarray(unfit.any(axes, keepdims=keepdims)))


sum_backward = reducing.backward_of_total(
    sum_,
    dtypes=INEXACT,
    nonfinite=Latitude.FIXED,
    examples=[Example(3.0, [1.0, nan], gives=[3.0, 3.0])],
)


@reducing.with_late_cast
@reducing.samples_up_to(5000)
@reducing.totalling(
    more=[*FACTOR_SAMPLES, *reducing.DTYPE_SAMPLES],
    domain=FACTORS,
    aliases=["reduce_prod"],
    open_points="A complex product beyond the dtype. A value that an integer dtype cannot hold.",
    examples=[
        Example([[2.0, -3.0], [0.0, inf]], axis=1, gives=[-6.0, nan]),
        Example([2.0**-120] * 10 + [2.0**120] * 10, gives=1.0),
        Example([], gives=1.0),
        Example([100, -100], gives=-10000, of="int8"),
    ],
)
def prod(
    x: Value, *, axis: Axis = None, keepdims: bool = False, dtype: DType | None = None
) -> Output:
    """The product along the axes, of x cast to dtype if that is given. Otherwise integers are
    multiplied in 64 bits."""
    x, unfit = reducing.cast_first(x, dtype)
    rows, shape = reducing.as_rows(x, axis, keepdims)
    total = product(rows).reshape(*shape)
    unfit = np.asarray(unfit.any(axes_of(axis, x.ndim), keepdims=keepdims))
    return Output(total, open=unfit, limit=complex_overflow(total))


prod_backward = reducing.backward_of_total(
    prod, examples=[Example(2.0, [3.0, 0.0, 5.0], gives=[0.0, 30.0, 0.0])]
)


@reduction(
    ACCUMULATED,
    dtypes=INEXACT,
    aliases=["reduce_mean"],
    open_points="The dtype of a mean of integers. Which parts of a complex NaN are NaN.",
    examples=[
        Example([[1.0, 2.0], [3e38, 3e38]], axis=1, gives=[1.5, 3e38]),
        Example([], gives=nan),
    ],
    tiling=lambda x, **attrs: averaged(totals(x, **attrs), x.shape),
)
def mean(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Output:
    """The arithmetic mean along the axes. The mean of nothing is NaN."""
    average = m.mean(x, axes_of(axis, x.ndim), keepdims)
    return Output(average, limit=nonfinite_complex(average))


mean_backward = backward(
    mean,
    dtypes=INEXACT,
    nonfinite=Latitude.LIMIT,
    open_points="A complex gradient that is infinite.",
    examples=[Example(3.0, [1.0, nan], gives=[1.5, 1.5])],
)

# Seeded values are hardly ever zero. These rows have no zero, only zeros, and one of either.
_ZEROS = Input((5, 35), values=(*[1] * 35, *[0] * 69, *[1] * 35, 0, *[0, 1] * 17, 1))
_WITH_ZEROS = [Sample(_ZEROS, axis=1), Sample(_ZEROS, axis=0, keepdims=True)]
_of_truths = partial(reduction, SELECTED, dtypes=ALL, more=_WITH_ZEROS)


def _over_nonzeros(fold: Callable[..., Array], x: Value, axis: Axis, keepdims: bool) -> Array:
    return np.asarray(fold(x != 0, axis=axes_of(axis, x.ndim), keepdims=keepdims))


def _as_bytes(fold: Callable[..., Array]) -> Convention:
    return Convention(
        Kind.OUTPUT_DTYPE,
        "uint8 stands for truth values, in the result too",
        lambda x, **attrs: _over_nonzeros(fold, x, **attrs).astype(np.uint8),
        dtypes=["uint8"],
    )


@_of_truths(
    conventions=[_as_bytes(np.all)],
    aliases=["reduce_all"],
    examples=[
        Example([[nan, -inf], [1.0, -0.0]], axis=1, gives=[True, False]),
        Example([], gives=True),
    ],
)
def all_(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Array:
    """Whether no element along the axes is zero. NaN is not zero."""
    return _over_nonzeros(np.all, x, axis, keepdims)


@_of_truths(
    conventions=[_as_bytes(np.any)],
    aliases=["reduce_any"],
    examples=[
        Example([[nan, 0.0], [0.0, -0.0]], axis=1, gives=[True, False]),
        Example([], gives=False),
    ],
)
def any_(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Array:
    """Whether some element along the axes is not zero. NaN is not zero."""
    return _over_nonzeros(np.any, x, axis, keepdims)


@_of_truths(examples=[Example([[nan, 2.0, 0.0], [0.0, -0.0, 0.0]], axis=1, gives=[2, 0])])
def count_nonzero(x: Value, *, axis: Axis = None, keepdims: bool = False) -> Output:
    """How many elements along the axes are not zero. NaN is not zero."""
    return Output(_over_nonzeros(np.sum, x, axis, keepdims), is_index=True)
