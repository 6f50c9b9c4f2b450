"""Taking complex numbers apart and putting them together."""

from math import inf, nan, pi

from xref.ops.elementwise.trigonometric import angle_of
from xref.spec import COMPLEX, INEXACT, NUMBERS, Example, Latitude, Output, Value, elementwise, m
from xref.spec.accuracy import PROPAGATED, SELECTED

FAMILY = "complex_numbers"
_PARTS = ("float32", "float64")
_NUMBERS = [1 + 2j, complex(-inf, -0.0)]


@elementwise(
    SELECTED, dtypes=NUMBERS, examples=[Example(_NUMBERS, gives=[1, -inf], of="complex64")]
)
def real(x: Value) -> Value:
    """The real part."""
    return x.real


@elementwise(
    SELECTED, dtypes=COMPLEX, tolerates=NUMBERS, examples=[Example(_NUMBERS, gives=[2.0, -0.0])]
)
def imag(x: Value) -> Value:
    """The imaginary part."""
    return x.imag


@elementwise(
    SELECTED,
    dtypes=NUMBERS,
    aliases=["conjugate", "conj_physical"],
    examples=[Example(_NUMBERS, gives=[1 - 2j, complex(-inf, 0.0)], of="complex64")],
)
def conj(x: Value) -> Value:
    """x with its imaginary part negated."""
    return x.conj()


@elementwise(
    dtypes=INEXACT,
    open_points="The angle of a real -0, and the sign of a zero result.",
    examples=[
        Example([1j, complex(-1, -0.0), 1 + 1j], gives=[pi / 2, -pi, pi / 4], of="complex64"),
        Example([2.0, -2.0, nan], gives=[0.0, pi, nan]),
    ],
)
def angle(x: Value) -> Output:
    """The argument of x, from -pi to pi."""
    if x.is_complex:
        return Output(angle_of(x.imag, x.real))
    return Output(angle_of(0, m.where(x == 0, 0, x)), customary=(x == 0) & m.signbit(x))


@elementwise(
    SELECTED,
    dtypes=_PARTS,
    promotes=False,
    examples=[Example([1.0, -0.0], [inf, 2.0], gives=[complex(1, inf), complex(-0.0, 2)])],
)
def complex_(real: Value, imag: Value) -> Value:
    """The complex number with these parts."""
    # Integers arrive as complex numbers when an answer is judged in its own dtype.
    return m.make_complex(real.real, imag.real)


@elementwise(
    PROPAGATED,
    dtypes=_PARTS,
    promotes=False,
    domain={"magnitude": (0, 4)},
    nonfinite=Latitude.CUSTOMARY,
    open_points="A negative magnitude, an infinity and a NaN.",
    examples=[Example([2.0, 3.0], [pi / 3, 0.0], gives=[1 + 1.7320508j, 3])],
)
def polar(magnitude: Value, angle: Value) -> Output:
    """The complex number with this magnitude and this angle."""
    magnitude, angle = magnitude.real, angle.real  # as in complex
    number = m.make_complex(magnitude * m.cos(angle), magnitude * m.sin(angle))
    return Output(number, customary=magnitude < 0)
