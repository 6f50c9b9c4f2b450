"""The values of a case's inputs, and the poisoned memory that they lie in."""

from collections.abc import Callable, Mapping

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.base.layouts import memory_size, view_in
from xref.numerics.rounding import convert
from xref.spec.draw import Draw

USUAL = "usual"
_OUTLIER = 90  # past the range of exp in float32


def _small_rows(x: Array, dtype: str) -> Array:
    """Their mean square is about the usual eps."""
    x[::2] *= 2.0**-10
    return x


def _mean(dtype: str) -> float:
    """As large as leaves the values some bits to differ in."""
    return 1000.0 if dtypes.bits_of(dtype) >= 32 else 100.0


def _outliers(x: Array, dtype: str) -> Array:
    """Some end their rows, where a dropped tail loses them, and the largest comes last of all."""
    x[::2, -1] = _OUTLIER
    x[-1, -1] = _OUTLIER + 10
    return np.where(np.abs(x) < 0.01, np.copysign(_OUTLIER, x), x)


def _rising(x: Array, dtype: str) -> Array:
    """A running maximum changes in every block, along the rows and down the columns."""
    return x / 4 + np.linspace(0, 8, x.shape[1]) + np.linspace(0, 4, len(x))[:, None]


# Each is made from a matrix of the input's rows, with values from -2 to 2, and its dtype.
DATA: Mapping[str, Callable[[Array, str], Array]] = {
    USUAL: lambda x, dtype: x,
    "positive": lambda x, dtype: x / 4 + 0.75,  # nothing cancels, so a biased sum shows
    "small_rows": _small_rows,
    "large_mean": lambda x, dtype: x + _mean(dtype),
    "negative_mean": lambda x, dtype: x - _mean(dtype),  # zeros as padding win a maximum
    "outliers": _outliers,
    "rising": _rising,
    "ties": lambda x, dtype: np.round(x) + 0.0,
}


def values_of(draw: Draw, data: str, ends: tuple[float, float] | None) -> Array:
    if ends:
        values = draw.uniform(*ends)
        if draw.dtype in dtypes.INTEGERS:  # the last index is the one that a dropped tail loses
            values.reshape(-1)[-1] = min(ends[1], dtypes.integer_range(draw.dtype)[1])
        return values
    if draw.dtype not in dtypes.FLOATS:
        return draw.usual()
    wide = Draw(draw.shape, "float64", {}, {}, draw.seed).uniform(-2, 2)
    rows = DATA[data](wide.reshape(-1, wide.shape[-1] if wide.ndim else 1), draw.dtype)
    return convert(rows, draw.dtype).reshape(draw.shape)


def poisoned_memory(values: Array, layout: str) -> Array:
    """Flat memory that holds the values in a layout, and spoils whatever reads between them."""
    dtype = dtype_of(values)
    if dtype in dtypes.INEXACT:
        # A maximum may ignore NaN, and writing NaN over it would not show.
        largest = dtypes.format_of(dtype).largest
        poison = convert(np.array([np.nan, largest, -largest]), dtype)
    else:  # an index out of range could bring the process down
        poison = np.array([values.max(), values.min(), values.max()])
    size = memory_size(values.shape, layout)
    memory = np.tile(poison, size // len(poison) + 1)[:size].copy()
    view_in(memory, values.shape, layout)[...] = values
    return np.asarray(memory)
