"""Tensors made from attributes, or from the shape of another."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, Literal

import numpy as np

from xref.base import dtypes
from xref.numerics.rounding import convert
from xref.ops.common.copying import moving, result_shape
from xref.ops.common.samples import BOX, EMPTY, RANK_9
from xref.ops.common.scalars import UNFIT_CONSTANT, constant, dtype_asked_for, fits
from xref.records.kinds import Kind
from xref.spec import Array, Example, Output, Sample, Value, m, operator, require
from xref.spec.accuracy import PROPAGATED
from xref.spec.operator import Convention
from xref.spec.signature import DType, Raw

FAMILY = "creation"
_creating = partial(moving, works_in=dtype_asked_for)


def _in_each_dtype(*samples: Sample) -> Callable[[str], Iterator[Sample]]:
    return lambda dtype: (sample.but(attrs={**sample.attrs, "dtype": dtype}) for sample in samples)


def _of_shapes(*more: Sample, **attrs: Any) -> Callable[[str], Iterator[Sample]]:
    return _in_each_dtype(
        Sample(shape=list(BOX), **attrs),
        Sample(shape=[], **attrs).edge("scalar"),
        Sample(shape=list(EMPTY), **attrs).edge("empty"),
        Sample(shape=list(RANK_9), **attrs).edge("rank 9"),
        Sample(shape=[2, -1], **attrs).invalid("a negative size"),
        *more,
    )


def _like_tensors(*more: Sample, **attrs: Any) -> list[Sample]:
    return [
        Sample(BOX, **attrs),
        Sample(BOX, dtype="int32", **attrs),
        Sample((), **attrs).edge("scalar"),
        Sample(EMPTY, **attrs).edge("empty"),
        *more,
    ]


def _fills(*inputs: tuple[int, ...], **attrs: Any) -> Iterator[Sample]:
    yield Sample(*inputs, fill_value=-0.7, **attrs).only(dtypes.INEXACT)
    yield Sample(*inputs, fill_value=100, **attrs).only(dtypes.NUMBERS)
    for value in (-0.0, math.inf, math.nan):
        yield (
            Sample(*inputs, fill_value=value, **attrs)
            .edge(f"filled with {value}")
            .only(dtypes.FLOATS)
        )
    beyond = Sample(*inputs, fill_value=2**53 + 1, **attrs).edge("an integer beyond float64")
    yield beyond.only(["int64", "uint64"])


def _full(shape: Sequence[int], value: float) -> Output:
    return Output(constant(value).broadcast_to(result_shape(shape)), open=not fits(value))


@_creating(_of_shapes(), examples=[Example(shape=[1, 2], gives=[[0.0, 0.0]])])
def zeros(*, shape: list[int], dtype: DType = "float32") -> Output:
    """A tensor of zeros."""
    return _full(shape, 0)


@_creating(_of_shapes(), examples=[Example(shape=[1, 2], gives=[[1.0, 1.0]])])
def ones(*, shape: list[int], dtype: DType = "float32") -> Output:
    """A tensor of ones."""
    return _full(shape, 1)


@_creating(
    _of_shapes(*_fills(shape=list(BOX)), fill_value=1),
    aliases=["fill"],
    open_points=UNFIT_CONSTANT,
    examples=[
        Example(shape=[2], fill_value=-0.0, gives=[-0.0, -0.0]),
        Example(shape=[1], fill_value=2**64 - 1, dtype="uint64", gives=[2**64 - 1]),
        Example(shape=[1], fill_value=2.5, dtype="int32", gives=[None]),
    ],
)
def full(*, shape: list[int], fill_value: int | float, dtype: DType = "float32") -> Output:
    """A tensor whose every element is fill_value, rounded to the dtype."""
    return _full(shape, fill_value)


@_creating(_like_tensors(), examples=[Example([math.nan, -1.0], gives=[0, 0])])
def zeros_like(x: Raw, *, dtype: DType | None = None) -> Output:
    """Zeros in the shape of x, and in its dtype unless another is given."""
    return _full(x.shape, 0)


@_creating(_like_tensors(), examples=[Example([math.nan, -1.0], gives=[1, 1])])
def ones_like(x: Raw, *, dtype: DType | None = None) -> Output:
    """Ones in the shape of x, and in its dtype unless another is given."""
    return _full(x.shape, 1)


@_creating(
    _like_tensors(*_fills(BOX), fill_value=1),
    aliases=["fills"],
    open_points=UNFIT_CONSTANT,
    examples=[Example([math.nan, -1.0], fill_value=7, gives=[7.0, 7.0])],
)
def full_like(x: Raw, *, fill_value: int | float, dtype: DType | None = None) -> Output:
    """fill_value in the shape of x, and in its dtype unless another is given."""
    return _full(x.shape, fill_value)


@_creating(
    _in_each_dtype(
        Sample(n_rows=5),
        Sample(n_rows=5, n_cols=7),
        Sample(n_rows=5, n_cols=7, k=-2),
        Sample(n_rows=5, k=9).edge("outside the matrix"),
        Sample(n_rows=0, n_cols=3).edge("empty"),
        Sample(n_rows=-1).invalid("a negative size"),
    ),
    examples=[Example(n_rows=2, n_cols=3, k=1, gives=[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])],
)
def eye(*, n_rows: int, n_cols: int | None = None, k: int = 0, dtype: DType = "float32") -> Value:
    """A matrix with ones on diagonal k and zeros elsewhere, square unless n_cols is given."""
    rows, columns = np.indices(result_shape([n_rows, n_rows if n_cols is None else n_cols]))
    return m.where(columns - rows == k, constant(1), constant(0))


def _grids(vectors: Sequence[Array], indexing: str) -> list[Array]:
    require(all(x.ndim == 1 for x in vectors), "each tensor must be a vector")
    shape = result_shape([x.size for x in vectors])
    grids = [x[steps] for x, steps in zip(vectors, np.indices(shape), strict=True)]
    return [x.swapaxes(0, 1) for x in grids] if indexing == "xy" and len(shape) > 1 else grids


def _promoted_grids(vectors: Sequence[Array], *, indexing: str) -> list[Array]:
    return _grids([convert(x, m.dtype()) for x in vectors], indexing)


@moving(
    [
        Sample([(3,), (4,), (5,)]),
        Sample([(3,), (4,), (5,)], indexing="ij"),
        Sample([(3,)]).edge("one vector"),
        Sample([(3,), (0,)]).edge("empty"),
    ],
    dtypes=dtypes.NUMBERS,
    conventions=[
        Convention(Kind.PROMOTION, "the vectors are promoted to one dtype", _promoted_grids)
    ],
    examples=[Example(([1.0, -0.0], [3.0]), gives=([[1.0, -0.0]], [[3.0, 3.0]]))],
)
def meshgrid(vectors: list[Raw], *, indexing: Literal["xy", "ij"] = "xy") -> list[Array]:
    """Each vector, in its own dtype, spread over the grid of them all. xy exchanges the first two
    axes of ij."""
    return _grids(vectors, indexing)


def _in_kind(real: Value) -> Value:
    return m.make_complex(real, 0) if m.dtype() in dtypes.COMPLEX else real


def _progression(
    nudge: int, *, start: float, stop: float | None, step: float, dtype: str
) -> Value | Output:
    """arange, with the count moved by `nudge` where rounding the arguments could move it."""
    start, stop = (0, start) if stop is None else (start, stop)
    require(all(abs(x) < 2**1024 for x in (start, stop, step)), "the arguments must be finite")
    require(step != 0, "step must not be 0")
    steps = (Fraction(stop) - Fraction(start)) / Fraction(step)
    count = math.ceil(steps)
    if m.is_integer():
        if nudge and int(step):
            count = len(range(int(start), int(stop), int(step)))
    elif not all(x == int(x) and m.stored(x) == x for x in (start, stop, step)):
        reach = (abs(Fraction(start)) + abs(Fraction(stop))) / abs(Fraction(step))
        reach *= Fraction(4 * dtypes.format_of(m.dtype()).roundoff)
        near = (stop - start) / step
        count = math.ceil(steps + nudge * reach if nudge or math.isinf(near) else near)
    indices = m.exactly(np.arange(*result_shape([max(count, 0)])))
    if not m.is_integer():
        return _in_kind(m.lift(float(start)) + indices * float(step))
    values = m.on_integers(lambda n: int(start) + n * int(step), indices)
    return Output(values, open=m.overflows(values) | (start != int(start) or step != int(step)))


@operator(
    PROPAGATED,
    _in_each_dtype(
        Sample(start=2, stop=100, step=3),
        Sample(start=33),
        Sample(start=30, stop=-3, step=-2).only(dtypes.FLOATS + dtypes.SIGNED),
        Sample(start=-1.5, stop=2.05, step=0.1).only(dtypes.FLOATS),
        Sample(start=1, stop=1.3, step=0.1).edge("a stop on a rounded step").only(dtypes.FLOATS),
        Sample(start=0.5, stop=1000, step=0.3).edge("many steps").only(dtypes.FLOATS),
        Sample(start=2**53 + 1, stop=2**53 + 6).edge("beyond float64").only(["int64"]),
        Sample(start=3, stop=3).edge("empty"),
        Sample(start=5, stop=3).edge("a stop behind the start"),
        Sample(start=0, stop=3, step=0).invalid("a step of 0"),
    ),
    dtypes=dtypes.REALS,
    works_in=dtype_asked_for,
    conventions=[
        Convention(
            Kind.ROUNDED_LENGTH,
            "the length comes from the arguments as the dtype rounds them",
            partial(_progression, nudge),
        )
        for nudge in (-1, 1)
    ],
    aliases=["range"],
    open_points="The length, where rounding can put stop on either side of an element. Integers "
    "from a fractional start or step, or beyond the dtype.",
    examples=[
        Example(start=3, gives=[0.0, 1.0, 2.0]),
        Example(start=1, stop=-0.5, step=-0.5, gives=[1.0, 0.5, 0.0]),
        Example(start=126, stop=129, dtype="int8", gives=[126, 127, None]),
    ],
)
def arange(
    *,
    start: int | float,
    stop: int | float | None = None,
    step: int | float = 1,
    dtype: DType = "float32",
) -> Value | Output:
    """start + n * step for n below ceil((stop - start) / step). With no stop, 0 up to start."""
    return _progression(0, start=start, stop=stop, step=step, dtype=dtype)


@operator(
    PROPAGATED,
    _in_each_dtype(
        Sample(start=-1.5, stop=4.2, num=35),
        Sample(start=3, stop=-3, num=35, endpoint=False),
        Sample(start=200, stop=204, num=35),
        Sample(start=2, stop=5, num=1).edge("one point"),
        Sample(start=2, stop=5, num=0).edge("empty"),
        Sample(start=0, stop=1, num=4099).edge("many points"),
        Sample(start=-3e38, stop=3e38, num=35).edge("a span that overflows").only(["float32"]),
        Sample(start=2, stop=5, num=-1).invalid("a negative count"),
    ),
    works_in=dtype_asked_for,
    aliases=["lin_space"],
    open_points="An integer dtype. Ends that are not finite.",
    examples=[
        Example(start=1, stop=2, num=3, gives=[1.0, 1.5, 2.0]),
        Example(start=1, stop=2, num=2, endpoint=False, gives=[1.0, 1.5]),
    ],
)
def linspace(
    *, start: float, stop: float, num: int, endpoint: bool = True, dtype: DType = "float32"
) -> Output:
    """num evenly spaced points from start to stop, which is the last of them if endpoint."""
    shape = result_shape([num])
    if m.is_integer():
        return Output(m.zeros(shape), open=True)
    # Weighting the two ends errs by as much as stepping from either, so the bound admits all three.
    share = m.exactly(np.arange(num)) / max(num - endpoint, 1)
    points = start * (1 - share) + stop * share
    return Output(_in_kind(points), open=not (math.isfinite(start) and math.isfinite(stop)))
