"""The class, sign, exponent and neighbours of floating-point numbers."""

import math
from functools import partial
from math import inf

import numpy as np

from xref.base import dtypes
from xref.numerics.rounding import ulp, widest
from xref.ops.elementwise._complex import by_parts
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, elementwise, m
from xref.spec.accuracy import ACCUMULATED, EXACT, ROUNDED, SELECTED
from xref.spec.probes import LENGTH, filled, specials
from xref.spec.signature import Index, Raw

FAMILY = "floating"
_CLASSES = [1.0, inf, -inf, math.nan]


def _every_class(**attrs: float) -> list[Sample]:
    """Seeded values are all finite, so these are the everyday inputs of an operator on classes."""
    return [
        Sample(Input((LENGTH,), values=filled(specials(dtype))), **attrs).only([dtype])
        for dtype in dtypes.INEXACT
    ]


_classifier = partial(elementwise, SELECTED, more=_every_class())


@_classifier(dtypes=dtypes.NUMBERS, examples=[Example(_CLASSES, gives=[False, False, False, True])])
def isnan(x: Raw) -> Array:
    """Whether x, or either part of it, is NaN."""
    return np.asarray(np.isnan(widest(x)))


@_classifier(dtypes=dtypes.NUMBERS, examples=[Example(_CLASSES, gives=[False, True, True, False])])
def isinf(x: Raw) -> Array:
    """Whether x, or either part of it, is infinite."""
    return np.asarray(np.isinf(widest(x)))


@_classifier(dtypes=dtypes.NUMBERS, examples=[Example(_CLASSES, gives=[True, False, False, False])])
def isfinite(x: Raw) -> Array:
    """Whether x is neither infinite nor NaN in any part."""
    return np.asarray(np.isfinite(widest(x)))


@_classifier(dtypes=dtypes.REALS, examples=[Example(_CLASSES, gives=[False, True, False, False])])
def isposinf(x: Raw) -> Array:
    """Whether x is positive infinity."""
    return np.asarray(widest(x) == inf)


@_classifier(dtypes=dtypes.REALS, examples=[Example(_CLASSES, gives=[False, False, True, False])])
def isneginf(x: Raw) -> Array:
    """Whether x is negative infinity."""
    return np.asarray(widest(x) == -inf)


@elementwise(SELECTED, examples=[Example([-0.0, 0.0, -inf, 2.0], gives=[True, False, True, False])])
def signbit(x: Raw) -> Array:
    """Whether the sign bit of x is set, as it is in -0."""
    return np.asarray(np.signbit(widest(x)))


@elementwise(SELECTED, examples=[Example([2.0, -3.0, 0.0], [-0.0, inf, -1.0], gives=[-2, 3, -0.0])])
def copysign(x: Value, y: Raw) -> Value:
    """The magnitude of x with the sign bit of y."""
    return m.where(np.signbit(widest(y)), -abs(x), abs(x))


copysign_backward = backward(copysign, accuracy=ACCUMULATED, kinks=lambda x, y: x == 0)


@elementwise(
    SELECTED,
    dtypes=dtypes.NUMBERS,
    more=[*_every_class(), *_every_class(nan=1.5, posinf=8.0, neginf=-6.0)],
    widens=False,
    examples=[
        Example(_CLASSES, gives=[1.0, 65504.0, -65504.0, 0.0], of="float16"),
        Example(_CLASSES, nan=2.0, posinf=3.0, neginf=4.0, gives=[1.0, 3.0, 4.0, 2.0]),
    ],
)
def nan_to_num(
    x: Value, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Value:
    """x with NaN and the infinities replaced, the latter by default by the dtype's extremes."""
    if m.is_integer():
        return x
    largest = dtypes.format_of(m.dtype()).largest

    def replaced(part: Value) -> Value:
        high = m.where(part == inf, largest if posinf is None else posinf, part)
        low = m.where(part == -inf, -largest if neginf is None else neginf, high)
        return m.where(m.isnan(part), nan, low)

    return by_parts(replaced, x)


@elementwise(
    EXACT,
    promotes=False,
    signed_zero=True,
    widens=False,
    examples=[
        Example(
            [1.0, 1.0, 0.0, -0.0, inf, 65504.0],
            [2.0, 0.0, -1.0, 0.0, 0.0, inf],
            gives=[1 + 2**-10, 1 - 2**-11, -(2**-24), 0.0, 65504.0, inf],
            of="float16",
        )
    ],
)
def nextafter(x: Value, y: Value) -> Value:
    """The dtype's next number after x in the direction of y, or y if the two are equal."""
    start, goal = x.nearest(), y.nearest()
    size = np.abs(start)
    outward = (start == 0) | ((goal > start) == (start > 0))
    inner = size - ulp(np.nextafter(size, 0), m.dtype())
    inner = np.minimum(inner, dtypes.format_of(m.dtype()).largest)
    moved = np.where(outward, size + ulp(size, m.dtype()), inner)
    moved = np.copysign(moved, np.where(start == 0, goal, start))
    return m.exactly(np.where((start == goal) | np.isnan(goal), goal, moved))


@elementwise(
    ROUNDED,
    domain={"exponent": (-6, 6)},
    more=[
        Sample(Input((LENGTH,), range=(-size, size)), Input((LENGTH,), range=(low, high)))
        .edge("a power of two that does not fit the dtype")
        .only([dtype])
        for dtype, top in (("float16", 16), ("bfloat16", 128), ("float32", 128), ("float64", 1024))
        for size, low, high in ((2.0**-10, top, top + 8), (2.0**15, -top - 12, -top + 4))
    ],
    signed_zero=True,
    examples=[Example([1.5, 0.25, -0.0], [3, 129, 500], gives=[12.0, 2.0**127, -0.0])],
)
def ldexp(x: Value, exponent: Index) -> Value:
    """x times 2 to an integer power."""
    return m.exactly(np.ldexp(x.nearest(), np.clip(exponent, -4096, 4096).astype(np.int32)))


@elementwise(
    EXACT,
    signed_zero=True,
    open_points="The exponent of an infinity or a NaN.",
    examples=[Example([12.0, -0.0, inf], gives=([0.75, -0.0, inf], [4, 0, None]))],
)
def frexp(x: Value) -> tuple[Value, Output]:
    """The mantissa, of magnitude in [0.5, 1), and the exponent of 2 that make up x."""
    mantissa, exponent = np.frexp(x.nearest())
    return m.exactly(mantissa), Output(exponent.astype(np.int32), open=~m.isfinite(x))
