"""Changes of dtype."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf, nan
from typing import Any, Literal

import numpy as np

from xref.base import dtypes
from xref.base.dtypes import Rounding
from xref.numerics.rounding import convert, whole, widest, without_a_value
from xref.ops.common.scalars import dtype_asked_for
from xref.records.kinds import Kind
from xref.spec import (
    ALL,
    COMPLEX,
    FLOATS,
    INEXACT,
    Array,
    Convention,
    DType,
    Example,
    Input,
    Output,
    Raw,
    Sample,
    elementwise,
    m,
    probes,
    require,
)
from xref.spec.accuracy import EXACT
from xref.spec.sample import Samples, samples_for

FAMILY = "conversion"
_TARGETS = ("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "int32", "uint8", "bool")
_SCALE = "float8_e8m0fnu"
_ROUND_MODES = {"nearest": None, "up": Rounding.AWAY_FROM_ZERO, "down": Rounding.TOWARD_ZERO}


def _beside_midpoints(dtype: str) -> Sample:
    """Values that rounding in two steps puts on the wrong side of a midpoint."""
    half = dtypes.format_of(dtype).roundoff
    values = tuple(1 + odd * half + nudge for odd in (1, 3) for nudge in (2**-40, 0, -(2**-40)))
    return (
        Sample(Input((6,), values=values), dtype=dtype).edge("beside midpoints").only(["float64"])
    )


def _casts_to(dtype: str) -> Iterator[Sample]:
    """From float32 to a small dtype: each of its numbers, what lies between, and what beyond."""

    def of(values: Array, **attrs: object) -> Sample:
        return Sample(Input(values.shape, "float32", tuple(values.tolist())), dtype=dtype, **attrs)

    numbers = np.unique(widest(probes.codes(dtype)))
    numbers = numbers[np.isfinite(numbers)]
    midpoints = ((numbers[1:] + numbers[:-1]) / 2).astype(np.float32)
    beside = (np.nextafter(midpoints, np.float32(end)) for end in (-inf, inf))
    inside = np.concatenate([numbers, midpoints, *beside])
    top = numbers[-1] * np.array([1.03125, 1.125, 1.25, 1.5, 1.75])
    outside = np.array([*top, *-top, 3e38, -3e38, inf, -inf, nan, 0.0, -0.0, 1e-44, -1.0])
    if dtype in dtypes.RARE:
        yield of(inside).edge("from every code and midpoint")
        yield of(outside).edge("from values out of range")
    for saturate in (True, False) if dtype in FLOATS else (True,):
        yield of(outside, saturate=saturate).edge(f"with saturate={saturate}")
    for mode in ("up", "down") if dtype == _SCALE else ():
        yield of(inside, saturate=True, round_mode=mode).edge(f"rounded {mode}")


def _with_casts_to(samples: Samples, dtype: str) -> list[Sample]:
    """The cases of a small dtype are the casts from it and those to it."""
    is_small = dtype in (*dtypes.SMALL_FLOATS, *dtypes.RARE)
    return [*samples_for(samples, dtype), *(_casts_to(dtype) if is_small else ())]


def _rounding_to_4_bits(x: Array, *, dtype: str, **attrs: Any) -> Output:
    is_rounded = x.dtype.name in FLOATS and dtype in ("int4", "uint4")
    x = whole(widest(x), Rounding.NEAREST_AWAY) if is_rounded else x
    output: Output = cast.formula(x, dtype=dtype, **attrs)
    return output


@elementwise(
    EXACT,
    dtypes=ALL,
    variants=[{"dtype": dtype} for dtype in _TARGETS],
    more=[_beside_midpoints(d) for d in ("float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")],
    passed_if_set=["saturate", "round_mode"],
    works_in=dtype_asked_for,
    signed_zero=True,
    conventions=[
        Convention(
            Kind.ROUNDING_MODE,
            "a float is rounded to the nearest 4-bit integer, not truncated",
            _rounding_to_4_bits,
            dtypes=FLOATS,
        )
    ],
    aliases=["astype", "to"],
    open_points="A NaN or an out-of-range float cast to an integer; a complex number cast to a "
    "real one, or an imaginary one to bool; without `saturate`, a value beyond a "
    "dtype that has NaN and no infinity; a NaN cast to a dtype that has none; a negative number "
    "cast to float8_e8m0fnu.",
    examples=[
        Example([1 + 2**-8 + 2**-40], dtype="bfloat16", gives=[1.0078125], of="float64"),
        Example([-2.9, 2.9, nan, 3e9], dtype="int32", gives=[-2, 2, None, None]),
        Example([1.0, 500.0, -inf], dtype="float8_e4m3fn", saturate=True, gives=[1, 448, -448]),
        Example([1.25, 3.0], dtype=_SCALE, round_mode="up", gives=[2, 4]),
    ],
)
def cast(
    x: Raw,
    *,
    dtype: DType,
    saturate: bool | None = None,
    round_mode: Literal["nearest", "up", "down"] = "nearest",
) -> Output:
    """x in another dtype, rounded once to the nearest. Floats truncate to integers; integers wrap.
    With `saturate`, a value out of range gives the nearer end of the range; if that is false, an
    infinity or else NaN. `round_mode` is for float8_e8m0fnu."""
    require(round_mode == "nearest" or dtype == _SCALE, f"round_mode is only for {_SCALE}")
    require(not saturate or dtype in dtypes.REALS, f"a cast to {dtype} cannot saturate")
    source = x.dtype.name
    loses_a_part = source in COMPLEX and dtype not in (*COMPLEX, "bool")
    x = x.real if loses_a_part else x
    if dtype in COMPLEX:
        exact = m.exactly(x if source in INEXACT else convert(x, dtype))
        return Output(m.make_complex(exact.real, exact.imag))
    if dtype == "bool":
        is_imaginary = source in COMPLEX and (x.real == 0) & (x.imag != 0)
        return Output(convert(x, dtype), customary=is_imaginary)
    if dtype in FLOATS:
        output = _to_floats(x, dtype, saturate, _ROUND_MODES[round_mode])
    else:
        output = _to_integers(x, dtype, bool(saturate))
    return replace(output, customary=True) if loses_a_part else output


cast = replace(cast, samples=partial(_with_casts_to, cast.samples))


def _to_floats(x: Array, dtype: str, saturate: bool | None, rounding: Rounding | None) -> Output:
    form, numbers = dtypes.format_of(dtype), widest(x)
    # A float stays unrounded here, so that the judge can tell a double rounding for what it is.
    keeps = x.dtype.name in INEXACT and not rounding
    exact = numbers if keeps else widest(convert(x, dtype, rounding))
    is_open, is_customary = without_a_value(numbers, dtype)
    is_outside = (numbers < form.lowest) | (numbers > form.largest)
    if saturate:
        exact = np.where(is_outside, np.clip(numbers, form.lowest, form.largest), exact)
        is_customary = False
    elif saturate is not None and form.has_sign:  # at the ends of e8m0, ONNX's text and code differ
        exact, is_customary = np.where(is_outside, widest(convert(x, dtype)), exact), False
    if not form.has_sign:
        is_open = np.signbit(numbers) & ~np.isnan(numbers)
    return Output(m.exactly(exact), open=is_open, customary=is_customary)


def _to_integers(x: Array, dtype: str, saturate: bool) -> Output:
    low, high = dtypes.integer_range(dtype)
    if x.dtype.name not in INEXACT:
        return Output(convert(np.clip(x.astype(object), low, high) if saturate else x, dtype))
    kept = np.trunc(widest(x))
    fits = (kept >= low) & (kept < float(high + 1))
    result = convert(np.where(fits, kept, 0), dtype)
    if not saturate:
        return Output(result, open=~fits)
    result[kept < low], result[kept >= float(high + 1)] = low, high
    return Output(result, open=np.isnan(kept))
