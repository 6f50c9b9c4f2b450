"""Changes of dtype."""

from math import nan

import numpy as np

from xref.base import dtypes
from xref.numerics.rounding import convert, widest
from xref.ops.common.scalars import dtype_asked_for
from xref.spec import (
    ALL,
    COMPLEX,
    INEXACT,
    DType,
    Example,
    Input,
    Output,
    Raw,
    Sample,
    elementwise,
    m,
)
from xref.spec.accuracy import EXACT

FAMILY = "conversion"
_TARGETS = ("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "int32", "uint8", "bool")


def _beside_midpoints(dtype: str) -> Sample:
    """Values that rounding in two steps puts on the wrong side of a midpoint."""
    half = dtypes.format_of(dtype).roundoff
    values = tuple(1 + odd * half + nudge for odd in (1, 3) for nudge in (2**-40, 0, -(2**-40)))
    return (
        Sample(Input((6,), values=values), dtype=dtype).edge("beside midpoints").only(["float64"])
    )


@elementwise(
    EXACT,
    dtypes=ALL,
    variants=[{"dtype": dtype} for dtype in _TARGETS],
    more=[_beside_midpoints(dtype) for dtype in dtypes.FLOATS if dtypes.bits_of(dtype) < 32],
    works_in=dtype_asked_for,
    signed_zero=True,
    aliases=["astype", "to"],
    open_points="A NaN or an out-of-range float cast to an integer; a complex number cast to a "
    "real one, or an imaginary one to bool; a value beyond float8_e4m3fn, which has no "
    "infinity.",
    examples=[
        Example([1 + 2**-8 + 2**-40], dtype="bfloat16", gives=[1.0078125], of="float64"),
        Example([-2.9, 2.9, nan, 3e9], dtype="int32", gives=[-2, 2, None, None]),
    ],
)
def cast(x: Raw, *, dtype: DType) -> Output:
    """x in another dtype, rounded once to even. Floats truncate to integers; integers wrap."""
    source = x.dtype.name
    loses_a_part = source in COMPLEX and dtype not in (*COMPLEX, "bool")
    x = x.real if loses_a_part else x
    if dtype in INEXACT:
        # A float stays unrounded here, so that the judge can tell a double rounding for what it is.
        exact = m.exactly(x if source in INEXACT else convert(x, dtype))
        if dtype in COMPLEX:
            exact = m.make_complex(exact.real, exact.imag)
        beyond = dtype == "float8_e4m3fn" and np.abs(widest(x)) > dtypes.format_of(dtype).largest
        return Output(exact, customary=loses_a_part | beyond)
    if source not in INEXACT or dtype == "bool":
        is_imaginary = source in COMPLEX and (x.real == 0) & (x.imag != 0)
        return Output(convert(x, dtype), customary=is_imaginary)
    low, high = dtypes.integer_range(dtype)
    whole = np.trunc(widest(x))
    fits = (whole >= low) & (whole < float(high + 1))
    return Output(convert(np.where(fits, whole, 0), dtype), open=~fits, customary=loses_a_part)
