"""Runs a formula in the cheapest arithmetic that settles its result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import itemgetter, or_
from typing import Any

import gmpy2
import numpy as np
import psutil

from xref import dtypes
from xref.errors import XrefError
from xref.numerics import arrays
from xref.numerics.arithmetic import Arithmetic, Tier
from xref.numerics.rounding import Array, convert, rounded
from xref.numerics.value import Value, exactly
from xref.spec import accuracy
from xref.spec.answer import Latitude, Output, outputs_of
from xref.spec.operator import Formula
from xref.spec.problem import Problem
from xref.spec.signature import Parameter, Role
from xref.wire import dtype_of

# The last is enough for cancellation across the whole range of float64.
_PRECISIONS = (192, 768, 2400)
# Up to this size a whole problem is done again in more bits to settle one last rounding.
_SMALL_PROBLEM = 4096
# In MPFR, 250 were measured for a sum and 1500 for a softmax.
_BYTES_PER_ELEMENT = {Tier.MPFR: 1000, Tier.INTEGER: 48, Tier.FLOAT64: 16, Tier.NATIVE: 1}


@dataclass(frozen=True)
class Reading:
    """A departure from the specification, for testing what would explain an answer."""

    working: str | None = None
    formula: Formula | None = None
    flushes_subnormals: bool = False
    narrow_accumulator: bool = False
    only_mpfr: bool = False


@dataclass
class Evaluated:
    """One output. `exact` is in float64 and safe to round again, or holds the final integers."""

    output: Output
    dtype: str
    exact: Array
    tight: Array | None
    loose: Array | None
    latitude: Array  # with a last axis of one, or of two for the parts of a complex number
    unsettled: Array
    longest_sum: int


def evaluate(problem: Problem, working: str, reading: Reading) -> list[Evaluated]:
    """The outputs of a problem. That of an elementwise operator must be flat and of one length."""
    tiers = _tiers(problem, working, reading)
    outputs, doubted = _run(problem, next(tiers), reading)
    for arithmetic in tiers:
        if problem.op.elementwise:
            again = reduce(or_, (out.unsettled for out in outputs), doubted).nonzero()[0]
            if not again.size:
                break
            part = problem.with_tensors(itemgetter(again))
            for whole, finer in zip(outputs, _run(part, arithmetic, reading)[0], strict=True):
                _merge(whole, finer, again)
        else:
            size = sum(array.size for array in problem.data()) + sum(o.exact.size for o in outputs)
            unsettled = size <= _SMALL_PROBLEM and any(out.unsettled.any() for out in outputs)
            if not (unsettled or doubted.any()):
                break
            outputs = _run(problem, arithmetic, reading)[0]
        doubted = np.zeros_like(doubted)
    return outputs


def _tiers(problem: Problem, working: str, reading: Reading) -> Iterator[Arithmetic]:
    rule = accuracy.for_dtype(problem.op.accuracy, working)
    if working not in dtypes.INEXACT:
        tier = Tier.NATIVE if rule is accuracy.SELECTED else Tier.INTEGER
        yield Arithmetic(tier, working, tracks_errors=False)
        return
    first = Arithmetic(
        Tier.FLOAT64,
        working,
        tracks_errors=not rule.float64_suffices,
        flushes_subnormals=reading.flushes_subnormals,
        narrow_accumulator=reading.narrow_accumulator,
        only_sums=rule is accuracy.ACCUMULATED,
    )
    if rule.float64_suffices and not reading.only_mpfr:
        yield first
        return
    is_complex = any(array.dtype.kind == "c" for array in problem.data())
    wide = dtypes.real_part(working) == "float64" or (is_complex and problem.op.elementwise)
    if not (wide or reading.only_mpfr):
        yield first
    for precision in _PRECISIONS[:1] if rule is accuracy.NORMWISE else _PRECISIONS:
        yield replace(first, tier=Tier.MPFR, precision=precision, doubts=[])


def _run(
    problem: Problem, arithmetic: Arithmetic, reading: Reading
) -> tuple[list[Evaluated], Array]:
    """The outputs, and where float64 cannot be trusted with them."""

    def argument(parameter: Parameter, array: Array) -> Any:
        if parameter.role is not Role.VALUE:
            return array.astype(np.int64) if parameter.role is Role.INDEX else array
        # Floats are taken as they are; an integer first becomes the dtype that it is promoted to.
        inexact = dtype_of(array) in dtypes.INEXACT
        return exactly(array if inexact else convert(array, arithmetic.dtype))

    _check_memory(sum(array.size for array in problem.data()), arithmetic.tier)
    formula = reading.formula or problem.op.formula
    with arithmetic.active():
        returned = outputs_of(formula(*problem.arguments(argument), **problem.attrs))
        outputs = [_finished(output, arithmetic) for output in returned]
    if not problem.op.elementwise:
        return outputs, np.asarray(bool(arithmetic.doubts))
    doubted = np.zeros(outputs[0].exact.shape, bool)
    if arithmetic.tier is Tier.FLOAT64 and arithmetic.tracks_errors:
        for mask in arithmetic.doubts:
            doubted |= mask if mask.shape == doubted.shape else True
        for array in problem.data():  # SciPy's values at infinity are not all right
            doubted |= np.isinf(array)
    return outputs, doubted


def _check_memory(elements: int, tier: Tier) -> None:
    needed = elements * _BYTES_PER_ELEMENT[tier]
    if needed > 2**30 and needed > psutil.virtual_memory().available:
        raise XrefError(
            f"the exact answer for {elements} elements needs about {needed >> 30} GiB, "
            "which this machine does not have free"
        )


def _finished(output: Output, arithmetic: Arithmetic) -> Evaluated:
    value = output.value
    tight = loose = None
    unsettled = np.zeros(np.shape(value.data if isinstance(value, Value) else value), bool)
    if not isinstance(value, Value):
        exact = np.asarray(value)
        exact = exact.astype(np.int64) if output.is_index else exact
        dtype = dtype_of(exact)
    elif arithmetic.is_integer:
        dtype = output.dtype or arithmetic.dtype
        exact = convert(value.data, dtype)
    else:
        same_kind = dtypes.complex_of if value.is_complex else dtypes.real_part
        dtype = output.dtype or same_kind(arithmetic.dtype)
        narrow = dtypes.real_part(dtype) != "float64"
        exact = arrays.to_float64(value.data, is_complex=value.is_complex, odd=narrow)
        if value.errors:
            tight, loose = (arrays.to_float64(error) for error in value.errors)
            if dtype in dtypes.INEXACT and not output.by_property:
                unsettled = _unsettled(value, value.errors[0], dtype, arithmetic)
    latitude = _latitude(output, exact.shape, 2 if dtype in dtypes.COMPLEX else 1)
    bare = replace(output, value=exact)  # lets go of the formula's intermediate values
    return Evaluated(bare, dtype, exact, tight, loose, latitude, unsettled, arithmetic.longest_sum)


def _unsettled(value: Value, tight: Array, dtype: str, arithmetic: Arithmetic) -> Array:
    """Where the evaluation's own error could change the rounded result."""
    reach = arithmetic.own_error(tight)
    if arithmetic.tier is Tier.MPFR:
        negligible = gmpy2.mpfr(dtypes.format_of(dtype).smallest_subnormal) * 2.0**-16
        unsure = (reach > arrays.magnitude(value.data) * 2.0**-110) & (reach > negligible)
        return np.asarray(unsure & arrays.isfinite(value.data), dtype=bool)
    reach = reach * (1 + 1j) if value.is_complex else reach
    low, high = (rounded(np.asarray(value.data + step), dtype) for step in (-reach, reach))
    return np.asarray((low != high) & np.isfinite(value.data))


def _latitude(output: Output, shape: tuple[int, ...], parts: int) -> Array:
    marked = {
        Latitude.OPEN: output.open,
        Latitude.LIMIT: output.limit,
        Latitude.CUSTOMARY: output.customary,
        Latitude.ANY_SIGN: output.any_sign,
    }
    latitude = np.zeros((*shape, parts), np.uint8)
    for flag, marks in marked.items():
        if marks is not False:
            for part, mask in enumerate(marks if isinstance(marks, tuple) else (marks,) * parts):
                latitude[..., part] |= np.asarray(mask, bool) * np.uint8(flag)
    return latitude


def _merge(whole: Evaluated, finer: Evaluated, positions: Array) -> None:
    for name in ("exact", "tight", "loose", "latitude", "unsettled"):
        coarse, fine = getattr(whole, name), getattr(finer, name)
        if coarse is None and fine is None:
            continue
        merged = np.zeros(whole.exact.shape) if coarse is None else np.array(coarse)
        merged[positions] = 0 if fine is None else fine
        setattr(whole, name, merged)
