"""What the operators on quantised tensors share: scales by blocks, codes, and their mistakes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import dtype_of
from xref.numerics import mistakes
from xref.numerics.arithmetic import current
from xref.numerics.codes import Coding, RoundMode, exact_by_powers_of_two
from xref.numerics.rounding import widest
from xref.ops.common.copying import along
from xref.spec import Array, Output, Value, m, require
from xref.spec.operator import Attrs

WIDE_FLOATS = tuple(name for name in dtypes.FLOATS if name not in dtypes.SMALL_FLOATS)
FLOAT_CODES = tuple(name for name in dtypes.SMALL_FLOATS if dtypes.format_of(name).has_sign)
CODES = (*(name for name in dtypes.INTEGERS if dtypes.bits_of(name) <= 16), *FLOAT_CODES)
NEAR_TIES = "A quotient within rounding of a tie may go either way, unless it is exact."
# The worst case of the few roundings before a code, in deviations.
_MOST_ROUNDED = 4.0
_WORTH_A_TABLE = 4096  # codes: looking them up is quicker than converting each


def at_least_16_bits(common: str, attrs: Attrs) -> str:
    """No kernel computes in a small float."""
    return "float32" if common in dtypes.SMALL_FLOATS else common


def coding_of(dtype: str, mode: RoundMode = "nearest", zero_point: Any = 0) -> Coding:
    return Coding.saturating(dtype, mode=mode, zero_point=zero_point, most_deviations=_MOST_ROUNDED)


def require_codes(dtype: str, allowed: Sequence[str] = CODES) -> None:
    require(dtype in allowed, f"dtype must be one of {', '.join(allowed)}, not {dtype}")


def require_zero_point(zero_point: Array, coding: Coding) -> None:
    dtype, numbers = dtype_of(zero_point), widest(zero_point)
    if coding.dtype in dtypes.INTEGERS:
        require(dtype in dtypes.INTEGERS, f"zero_point cannot be of dtype {dtype}")
    fits = ((coding.low <= numbers) & (numbers <= coding.high)).all()
    require(fits, f"zero_point must be {coding.low:g} to {coding.high:g}")


def quotient(x: Value, scale: Value) -> Value:
    """x / scale, as a division or a product with the reciprocal gives it."""
    return exact_by_powers_of_two(m.rounded_again(x / scale), x, scale, 1 / scale.data)


def shifted(x: Value, offset: Value) -> Value:
    """x + offset, in which a zero rounds nothing."""
    is_zero = offset == 0
    return (
        x.broadcast_to(np.broadcast_shapes(x.shape, offset.shape))
        if is_zero.all()
        else m.where(is_zero, x, x + offset)
    )


def codes_output(x: Value, coding: Coding, is_open: Array | bool = False) -> Output:
    """The codes of x. A dtype without NaN leaves the code of one open."""
    is_nan = m.isnan(x)
    if coding.dtype in dtypes.FLOATS and dtypes.format_of(coding.dtype).has_nan:
        return Output(x, open=is_open, coding=coding)
    return Output(m.where(is_nan, 0, x) if is_nan.any() else x, is_nan | is_open, coding=coding)


def numbers_of(codes: Array, axes: Sequence[int] = (-1,)) -> Value:
    """Of an input, which may be packed in pairs along one of these axes."""
    if current().mistake and dtypes.bits_of(dtype_of(codes)) == 4 and codes.ndim:
        even = [axis for axis in axes if codes.shape[axis] % 2 == 0]
        if mistake := m.mistaken(*(replace(mistakes.SWAPPED_NIBBLES, how=(n,)) for n in even)):
            (axis,) = mistake.how
            codes = codes.take(np.arange(codes.shape[axis]) ^ 1, axis)
    if codes.size > _WORTH_A_TABLE and dtype_of(codes) in dtypes.SMALL_FLOATS:
        codes = widest(np.arange(256, dtype=np.uint8).view(codes.dtype))[codes.view(np.uint8)]
    return m.exactly(codes)


def miscounted(x: Value, name: str = "zero_point", sign: int = 1) -> Value:
    """Zero points, which a kernel may have off by one; or with -1, codes less their zero points."""
    if current().mistake and (mistake := m.mistaken(*mistakes.of_zero_points(name))):
        return x + sign * int(mistake.how[0])
    return x


def spread(parameter: Value, shape: Sequence[int], sizes: Sequence[int]) -> Value:
    """One number for each block of these sizes, as numbers that broadcast to a shape."""
    for axis, (length, size) in enumerate(zip(shape, sizes, strict=True)):
        if parameter.shape[axis] not in (1, length):
            parameter = parameter[along(axis, np.arange(length) // size)]
    return parameter
