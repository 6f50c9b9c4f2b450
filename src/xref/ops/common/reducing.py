"""What reductions and scans share."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from typing_extensions import Unpack

from xref.base.dtypes import BOOL, COMPLEX, FLOATS, INTEGERS, NUMBERS, REALS, SIGNED, UNSIGNED
from xref.numerics.moments import about_mean
from xref.numerics.totals import sum_of_rows
from xref.ops.common.precise import beyond_float64
from xref.records.kinds import Kind
from xref.spec import Array, Input, Sample, Value, backward, m, reduction
from xref.spec.accuracy import ACCUMULATED
from xref.spec.checks import axes_of, require
from xref.spec.declare import Traits
from xref.spec.operator import Attrs, Convention, Formula, Operator
from xref.spec.sample import samples_for
from xref.spec.signature import Axis


def widened_integer(common: str, attrs: Attrs) -> str:
    """The array API's dtype for sums and products."""
    usual = "uint64" if common in UNSIGNED else "int64" if common in SIGNED + BOOL else common
    chosen: str = attrs.get("dtype") or usual
    require(chosen in NUMBERS, "dtype must be numeric")
    require(common not in COMPLEX or chosen in COMPLEX, f"{common} cannot be cast to {chosen}")
    return chosen


INTEGER_TOTALS = (
    Convention(
        Kind.OUTPUT_DTYPE,
        "an integer total keeps the input's dtype, and wraps",
        works_in=lambda common, attrs: attrs.get("dtype") or common,
        dtypes=INTEGERS,
    ),
    Convention(
        Kind.OUTPUT_DTYPE,
        "a total of unsigned integers is signed",
        works_in=lambda common, attrs: attrs.get("dtype") or "int64",
        dtypes=UNSIGNED,
    ),
)
# Declares a sum or a product, or a running one.
totalling = partial(
    reduction, ACCUMULATED, dtypes=NUMBERS, works_in=widened_integer, conventions=INTEGER_TOTALS
)
DTYPE_SAMPLES = (
    Sample((5, 35), axis=0, dtype="float64").only(REALS),
    Sample((5, 35), axis=0, dtype="int16").only(INTEGERS),
    Sample((5, 35), axis=0, dtype="float16").only(FLOATS).edge("a narrow dtype"),
    Sample(Input((5, 35), range=(-4, 4)), axis=0, dtype="int32").only(FLOATS).edge("to integers"),
    Sample((5, 35), axis=0, dtype="complex128").edge("a complex dtype"),
)


def cast_first(x: Value, dtype: str | None) -> tuple[Value, Array]:
    """x in the dtype asked for, and where it is a float that the integer dtype cannot hold."""
    nowhere = np.broadcast_to(False, x.shape)
    if dtype is None:
        return x, nowhere
    if m.is_integer():
        whole = m.on_integers(int, m.where(m.isfinite(x), x, 0))
        return whole, m.overflows(whole) | ~m.isfinite(x)
    stored = m.as_stored(x)
    return m.make_complex(stored.real, stored.imag) if dtype in COMPLEX else stored, nowhere


def with_late_cast(op: Operator) -> Operator:
    """Lets an operator with a `dtype` attribute round to it only at the end, as a convention."""
    late = Convention(
        Kind.LATE_CAST,
        "the input is not rounded to dtype first",
        lambda x, *, dtype, **attrs: op.formula(
            x, dtype=dtype if m.is_integer() else None, **attrs
        ),
        dtypes=("float32", "float64"),
    )
    return replace(op, conventions=(*op.conventions, late))


def _with_samples(op: Operator, keeps: Callable[[Sample], bool]) -> Operator:
    return replace(op, samples=lambda dtype: filter(keeps, samples_for(op.samples, dtype)))


def samples_up_to(elements: int) -> Callable[[Operator], Operator]:
    """Drops the family's longest samples, for an operator of which they would show nothing new."""

    def fits(sample: Sample) -> bool:
        return all(x.size <= elements for x in sample.inputs if isinstance(x, Input))

    return partial(_with_samples, keeps=fits)


def backward_of_total(op: Operator, **traits: Unpack[Traits]) -> Operator:
    """`backward` without the `dtype` attribute: a gradient has its input's dtype."""
    gradient = backward(op, **traits)
    attributes = {name: a for name, a in op.signature.attributes.items() if name != "dtype"}
    gradient = replace(gradient, signature=replace(gradient.signature, attributes=attributes))
    return _with_samples(gradient, lambda sample: "dtype" not in sample.attrs)


def as_rows(x: Value, axis: Axis, keepdims: bool) -> tuple[Value, tuple[int, ...]]:
    """x as a matrix with one row for each output element, and the output's shape."""
    axes = axes_of(axis, x.ndim)
    kept = [size for n, size in enumerate(x.shape) if n not in axes]
    length = math.prod(x.shape[n] for n in axes)
    rows = x.moveaxis(sorted(axes), range(len(kept), x.ndim)).reshape(math.prod(kept), length)
    return rows, tuple(
        [1 if n in axes else size for n, size in enumerate(x.shape)] if keepdims else kept
    )


def kinks_by_row(in_rows: Callable[..., Array]) -> Formula:
    """The `kinks` of a reduction, from a mask over `as_rows(x)`."""

    def kinks(x: Value, *, axis: Axis, keepdims: bool, **attrs: Any) -> Array | bool:
        x = x if x.ndim else x.reshape(1)
        rows, _ = as_rows(x, axis, keepdims)
        if rows.shape[1] == 0:
            return True
        axes = sorted(axes_of(axis, x.ndim))
        order = [n for n in range(x.ndim) if n not in axes] + axes
        mask = np.broadcast_to(in_rows(rows, **attrs), rows.shape)
        return np.transpose(mask.reshape([x.shape[n] for n in order]), np.argsort(order))

    return kinks


def extreme_at(rows: Value, largest: bool) -> Array:
    """A column of the first position of each row's largest or smallest element, or first NaN."""
    return np.asarray((np.argmax if largest else np.argmin)(rows.nearest(), 1, keepdims=True))


def extreme(rows: Value, largest: bool) -> Value:
    """A column of each row's largest or smallest element. Equal ones share its gradient."""
    chosen = m.take_along_axis(rows, extreme_at(rows, largest), 1)
    if not rows.traced:
        return chosen
    tied = (rows == chosen) | m.isnan(rows)
    count = tied.sum(1, keepdims=True)
    return chosen.with_gradient((rows, lambda g: m.where(tied, g / count, 0)))


def ties(rows: Value, largest: bool) -> Array:
    """Where a row reaches its extreme, if it does so more than once."""
    if rows.shape[1] == 0:
        return np.zeros(rows.shape, bool)
    tied = rows == extreme(rows, largest)
    return np.asarray(tied & (tied.sum(1, keepdims=True) > 1))


def squared_size(x: Value) -> Value:
    return m.square(x.real) + m.square(x.imag) if x.is_complex else m.square(x)


def powers_to_sum(x: Value, order: float) -> Value:
    """The terms of a norm, whose root brings back powers that are too small for float64."""
    powers = m.power(x, order)
    beyond_float64((abs(powers) < 2.0**-900) & (x != 0) & m.isfinite(x))
    return powers


def held_at_zero(x: Value) -> Value:
    """x with no gradient through its zeros, where a root of it has an infinite slope."""
    return m.where(x == 0, x.constant(), x) if x.traced else x


def variance(rows: Value, correction: float, counted: Array | None = None) -> tuple[Value, Value]:
    """Columns of each row's variance and mean, over the elements that are `counted`."""
    require(math.isfinite(correction), "correction must be finite")
    count = np.asarray(rows.shape[1] if counted is None else counted.sum(1, keepdims=True))

    def kept(terms: Value, columns: slice) -> Value:
        return terms if counted is None else m.where(counted[:, columns], terms, 0)

    total = sum_of_rows(lambda columns: kept(rows[:, columns], columns), rows)
    centre = total / np.where(count > 0, count, np.nan)
    squares = sum_of_rows(
        lambda columns: squared_size(kept(rows[:, columns] - centre, columns)), rows
    )
    squares = about_mean(squares, rows, centre, [1])
    defined = (count > correction) & (count > 0)
    freedom = m.where(
        defined, m.as_written(m.lift(count) - correction, m.lift(count - correction)), np.nan
    )
    return squares / freedom, centre
