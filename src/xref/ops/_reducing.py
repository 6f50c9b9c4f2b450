"""What reductions and scans share."""

import math

from xref.spec import (
    BOOL,
    INTEGERS,
    SIGNED,
    UNSIGNED,
    Axis,
    Convention,
    Value,
    axes_of,
)
from xref.spec.operator import Attrs


def widened_integer(common: str, attrs: Attrs) -> str:
    """The array API's dtype for sums and products."""
    return "uint64" if common in UNSIGNED else "int64" if common in SIGNED + BOOL else common


INTEGER_TOTALS = (
    Convention(
        "output_dtype",
        "an integer total keeps the input's dtype, and wraps",
        works_in=lambda common, attrs: common,
        dtypes=INTEGERS,
    ),
    Convention(
        "output_dtype",
        "a total of unsigned integers is signed",
        works_in=lambda common, attrs: "int64",
        dtypes=UNSIGNED,
    ),
)


def as_rows(x: Value, axis: Axis, keepdims: bool) -> tuple[Value, tuple[int, ...]]:
    """x as a matrix with one row for each output element, and the output's shape."""
    axes = axes_of(axis, x.ndim)
    kept = [size for n, size in enumerate(x.shape) if n not in axes]
    length = math.prod(x.shape[n] for n in axes)
    rows = x.moveaxis(sorted(axes), range(len(kept), x.ndim)).reshape(math.prod(kept), length)
    return rows, tuple(
        [1 if n in axes else size for n, size in enumerate(x.shape)] if keepdims else kept
    )
