"""Numbers that an operator takes as attributes."""

import numpy as np

from xref import dtypes
from xref.spec import Value, m, require


def scalar(name: str, number: float) -> Value:
    """The attribute as an operand. Beside integers it must be one of them."""
    if not m.is_integer():
        return m.lift(float(number))
    low, high = dtypes.integer_range(m.dtype())
    fits = low <= number <= high and number == int(number)
    require(fits, f"{name} must be a value of {m.dtype()}, not {number}")
    return m.exactly(np.array(int(number), m.dtype()))


def stored_scalar(name: str, number: float) -> Value:
    """The attribute as an element of the output, and so rounded to its dtype."""
    return scalar(name, m.stored(number))
