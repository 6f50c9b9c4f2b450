"""Rounding to whole numbers and to decimal places."""

from functools import partial
from math import inf, nan

from xref.base.dtypes import FLOATS, NUMBERS, REALS
from xref.numerics.error_model import JUMP
from xref.ops.elementwise._complex import by_parts
from xref.spec import Example, Input, Sample, Value, backward, elementwise, m
from xref.spec.accuracy import EXACT, Rule
from xref.spec.answer import Latitude
from xref.spec.probes import LENGTH

FAMILY = "rounding"
_to_whole = partial(elementwise, EXACT, dtypes=REALS, signed_zero=True)

_EXACT_UNLESS_SCALED = Rule(
    "exact",
    "Exact for whole numbers. With decimals, as `propagated`: scaling by a power of ten rounds.",
    lambda estimate: (2 * estimate.tight, 2 * JUMP * estimate.deviation),
)
# Any float64 has fewer digits than this on either side of the point.
_MOST_DECIMALS = 1100


@_to_whole(examples=[Example([1.5, -1.5, -0.0, inf], gives=[1.0, -2.0, -0.0, inf])])
def floor(x: Value) -> Value:
    """The greatest whole number that is not above x."""
    return m.floor(x)


@_to_whole(aliases=["ceiling"], examples=[Example([1.5, -1.5, -0.5], gives=[2.0, -1.0, -0.0])])
def ceil(x: Value) -> Value:
    """The least whole number that is not below x."""
    return m.ceil(x)


@_to_whole(aliases=["fix"], examples=[Example([1.5, -1.5, -0.5], gives=[1.0, -1.0, -0.0])])
def trunc(x: Value) -> Value:
    """x with its fraction cut off."""
    return m.trunc(x)


@elementwise(
    _EXACT_UNLESS_SCALED,
    dtypes=NUMBERS,
    more=[
        Sample((LENGTH,), decimals=2).only(FLOATS[:4]),
        Sample(Input((LENGTH,), range=(-100, 100)), decimals=-1).only(FLOATS[:4]),
    ],
    signed_zero=True,
    aliases=["rint", "around"],
    examples=[
        Example([0.5, 1.5, 2.5, -0.5, 8388609.0], gives=[0.0, 2.0, 2.0, -0.0, 8388609.0]),
        Example([1.234, -0.126], decimals=2, gives=[1.23, -0.13]),
        Example([25, 35, -17], decimals=-1, gives=[20, 40, -20], of="int32"),
    ],
)
def round_(x: Value, *, decimals: int = 0) -> Value:
    """The nearest number with so many decimal places, ties to even; of each part if complex."""
    places = min(abs(decimals), _MOST_DECIMALS)
    if m.is_integer():
        return x if decimals >= 0 else m.on_integers(lambda a: round(a, -places), x)
    if decimals == 0:
        return by_parts(m.rint, x)
    scale = m.lift(10.0**places) if places <= 22 else m.power(10, places)
    if decimals > 0:
        return by_parts(lambda part: m.rint(part * scale) / scale, x)
    return by_parts(lambda part: m.rint(part / scale) * scale, x)


@elementwise(
    EXACT,
    nonfinite=Latitude.CUSTOMARY,
    open_points="The fraction of an infinity, and the sign of a zero result.",
    examples=[Example([1.25, -2.5, 3.0, nan], gives=[0.25, -0.5, 0.0, nan])],
)
def frac(x: Value) -> Value:
    """x - trunc(x), which has the sign of x."""
    return x - m.trunc(x)


frac_backward = backward(frac, accuracy=EXACT, kinks=lambda x: (m.trunc(x) == x) & (x != 0))
