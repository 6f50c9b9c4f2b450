"""Numbers and dtypes that an operator takes as attributes."""

import math

import numpy as np

from xref.base import dtypes
from xref.base.arrays import numpy_dtype
from xref.numerics.rounding import convert
from xref.spec import Value, m, require
from xref.spec.operator import Attrs

UNFIT_CONSTANT = "A constant that the dtype cannot hold."
UNFIT_FOR_INTEGERS = "An attribute that an integer dtype cannot hold."


def dtype_asked_for(common: str, attrs: Attrs) -> str:
    return attrs["dtype"] or common


def fits(number: float) -> bool:
    """Whether the working dtype holds a constant, after rounding if it is a floating one."""
    if m.is_integer():
        low, high = dtypes.integer_range(m.dtype())
        return low <= number <= high and number == int(number)
    return dtypes.format_of(m.dtype()).has_room_for(number)


def unfit_for_integers(*numbers: float | None) -> bool:
    return m.is_integer() and not all(number is None or fits(number) for number in numbers)


def constant(number: float) -> Value:
    """A constant as the working dtype holds it, or zero if it cannot."""
    if m.is_integer():
        return m.exactly(np.asarray(int(number) if fits(number) else 0, numpy_dtype(m.dtype())))
    return m.exactly(convert(np.asarray(float(number) if fits(number) else 0.0), m.dtype()))


def saturated(number: float) -> float:
    """A limit as the working dtype holds it. An integer one cuts it to its own range."""
    if not m.is_integer():
        return m.stored(number)
    low, high = dtypes.integer_range(m.dtype())
    return 0 if math.isnan(number) else int(min(max(number, low), high))


def scalar(name: str, number: float) -> Value:
    """The attribute as an operand. Beside integers it must be one of them."""
    if not m.is_integer():
        return m.lift(float(number))
    require(fits(number), f"{name} must be a value of {m.dtype()}, not {number}")
    return constant(number)


def stored_scalar(name: str, number: float) -> Value:
    """The attribute as an element of the output, and so rounded to its dtype."""
    return scalar(name, m.stored(number))


def scaled_by(name: str, factor: float, x: Value) -> Value:
    """x times an attribute, which beside integers must be whole but may wrap."""
    if m.is_integer():
        require(factor % 1 == 0, f"{name} must be a whole number for integer operands")
        return x * int(factor)
    return x if factor == 1 else x * float(factor)
