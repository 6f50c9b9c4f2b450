"""Discrete Fourier transforms, as in the array API standard's `fft` extension."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from xref.base.dtypes import ALL, COMPLEX, FLOATS
from xref.numerics import arrays
from xref.numerics.arithmetic import Tier, current
from xref.numerics.fourier import dft
from xref.ops.common.copying import along, result_shape
from xref.ops.common.outputs import value_of
from xref.ops.common.scalars import dtype_asked_for
from xref.ops.common.tilings import beside_axis
from xref.ops.linalg._matrices import WIDE, WIDE_REALS
from xref.records.kinds import Kind
from xref.spec import Array, Example, Input, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import NORMWISE, PROPAGATED, SELECTED
from xref.spec.checks import axes_of, require
from xref.spec.declare import Declare, Traits
from xref.spec.operator import Convention
from xref.spec.signature import DType
from xref.spec.tiling import Tiling

FAMILY = "fft"
Norm: TypeAlias = Literal["backward", "ortho", "forward"]
Ints: TypeAlias = list[int] | None
# Which side is real, and so which holds only the first half of a Hermitian sequence.
Form: TypeAlias = Literal["complex", "from real", "to real"]

_OPPOSITE: dict[Norm, Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _errors(signal: Value, axes: Sequence[int], count: int, gain: float) -> tuple[Array, Array]:
    """The bound and the deviation of each element of a transform of `count` points.

    A fast transform is log2(count) stages, each unitary up to a factor. A stage with accurate
    twiddle factors errs by at most 7u times the 2-norm of its result (4 sqrt(2) u from a complex
    product and a sum, u from the factor), and later stages preserve that ratio. One more stage
    scales. So no element errs by more than 7 (1 + log2 count) u |y|, where |y| = gain |x| by
    Parseval. That is the worst case. Roundings are independent and spread over all elements, so the
    bound has 1 for 7. The deviation is that bound again, enough for Bluestein's three transforms.
    """
    size = np.abs(signal.nearest()) * ((1 + math.log2(count)) * current().roundoff * gain)
    for axis in axes:
        size = np.hypot.reduce(size, axis, keepdims=True)
    return size, size


def _resized(x: Value, axis: int, length: int) -> Value:
    kept = x[along(axis, slice(length))]
    missing = (*x.shape[:axis], length - kept.shape[axis], *x.shape[axis + 1 :])
    return m.concat([kept, m.zeros(missing)], axis)


def _mirrored(half: Array, axis: int, length: int) -> Array:
    rest = np.take(half, np.arange((length - 1) // 2, 0, -1), axis)
    return np.concatenate([half, arrays.join(arrays.real(rest), -arrays.imag(rest))], axis)


def _lengths(x: Value, s: Ints, axes: Ints, form: Form) -> dict[int, int]:
    """The length of the full sequence along each transformed axis."""
    require(s is None or len(s) <= x.ndim, "s names more axes than x has")
    over = axes_of(range(-len(s), 0) if axes is None and s is not None else axes, x.ndim)
    require(over or form == "complex", "a real transform needs an axis")
    require(s is None or len(s) == len(over), "s and axes differ in length")
    lengths = {axis: x.shape[axis] for axis in over}
    if form == "to real":
        lengths[over[-1]] = 2 * (lengths[over[-1]] - 1)
    lengths |= {axis: n for axis, n in zip(over, s or (), strict=False) if n != -1}
    require(all(n > 0 for n in lengths.values()), "a transform needs at least one point")
    return lengths


def _transform(
    x: Value, s: Ints, axes: Ints, norm: Norm, form: Form = "complex", *, inverse: bool = False
) -> Output:
    lengths = _lengths(x, s, axes, form)
    over, count = tuple(lengths), math.prod(lengths.values())
    result_shape([lengths.get(axis, size) for axis, size in enumerate(x.shape)])
    for axis, length in lengths.items():
        x = _resized(x, axis, length // 2 + 1 if form == "to real" and axis == over[-1] else length)
    nonfinite = np.asarray(~m.isfinite(x).all(over, keepdims=True))
    has_nan = m.isnan(x.real).any(over, keepdims=True)
    x = m.where(nonfinite, 0, x)
    data = x.data
    for axis, length in lengths.items():
        data = _mirrored(data, axis, length) if form == "to real" and axis == over[-1] else data
        data = dft(data, axis, inverse=inverse)
    if form == "from real":
        data = np.take(data, np.arange(lengths[over[-1]] // 2 + 1), over[-1])

    points = m.exactly(np.asarray(count))
    divisor = points if (norm == "backward") == inverse else m.lift(1)
    divisor = m.sqrt(points) if norm == "ortho" else divisor
    gain = math.sqrt(count * (2 if form == "to real" else 1)) / float(divisor.nearest())
    errors = _errors(x, over, count, gain)
    # What is left of a sum that cancels is this evaluation's own rounding.
    precision = current().precision if current().tier is Tier.MPFR else 53
    noise = errors[0] * (2.0**-precision / current().roundoff)

    def cleaned(part: Array) -> Value:
        value = m.uncertain(Value(part / divisor.data), *errors)
        value.data = np.where(abs(value) <= noise, m.zeros(()).data, value.data)
        return m.where(nonfinite, math.nan, value)

    real = cleaned(arrays.real(data))
    # Whatever the algorithm, the first output's real part is the sum of the inputs' real parts.
    first = np.zeros(real.shape, bool)
    first[tuple(0 if axis in over else slice(None) for axis in range(real.ndim))] = True
    real_is_open = nonfinite & ~(first & has_nan)
    if form == "to real":
        return Output(real, open=real_is_open)

    def pullback(g: Value) -> Value:
        """The adjoint is the transform in the other direction, with the same divisor."""
        return value_of(_transform(g, None, list(over), _OPPOSITE[norm], inverse=not inverse))

    y = m.make_complex(real, cleaned(arrays.imag(data)))
    y = y.with_gradient((x, pullback)) if form == "complex" else y
    return Output(y, open=(real_is_open, nonfinite))


def _one_length(n: int | None) -> Ints:
    require(n is None or n > 0, "n must be positive")
    return None if n is None else [n]


_ALONG_AN_AXIS = [
    Sample((4, 16)),
    Sample((4, 16), n=11, norm="ortho"),
    Sample((4, 16), n=6, axis=0, norm="forward"),
    Sample((67,)),
    Sample((4096,)).edge("long"),
    Sample((1031,)).edge("a long prime length"),
    Sample((4, 16), n=1).edge("one point"),
    Sample((0, 16)).edge("empty batch"),
    Sample((2, 1, 2, 1, 2, 1, 2, 1, 2)).edge("rank 9"),
    Sample((4, 16), n=0).invalid("no points"),
    Sample((3, 0)).invalid("an empty axis"),
    Sample((4, 16), axis=2).invalid("an axis out of range"),
]
_OVER_AXES = [
    Sample((2, 3, 4)),
    Sample((2, 3, 4), s=[5, 7], axes=[1, 2], norm="ortho"),
    Sample((2, 3, 4), s=[3, 2], axes=[-1, 0], norm="forward"),
    Sample((2, 3, 4), s=[-1, 4], axes=[1, 2]).edge("a length of -1"),
    Sample((0, 3, 4), axes=[1, 2]).edge("empty batch"),
    Sample(Input((64, 64), fill=1)).edge("a constant image"),
    Sample((2, 3, 4), s=[0, 4], axes=[1, 2]).invalid("no points"),
    Sample((2, 3, 4), s=[4], axes=[1, 2]).invalid("too few lengths"),
]


def _by_batch(x: Array, *, is_plane: bool = False, **attrs: Any) -> Tiling | None:
    axes = attrs["axis"] if "axis" in attrs else attrs["axes"]
    return None if axes is None and not is_plane else beside_axis(x, axis=axes or [-2, -1])


def _declare(
    samples: list[Sample], example: Example, form: Form = "complex", *, is_plane: bool = False
) -> Declare:
    traits: Traits = {
        "dtypes": WIDE_REALS if form == "from real" else WIDE,
        "works_in": lambda common, attrs: common if common in WIDE else "float32",
        "open_points": "The transform of a sequence with an infinity or a NaN, except that a NaN "
        "real part reaches the first output.",
        "examples": [example],
        "tiling": partial(_by_batch, is_plane=is_plane),
    }
    if form == "to real" and samples is _OVER_AXES:
        meaning = "a last length of -1 gives as many outputs as there are inputs"
        traits["conventions"] = [Convention(Kind.OUTPUT_SHAPE, meaning, _with_whole_last_axis)]
    return operator(NORMWISE, samples, **traits)


def _with_whole_last_axis(x: Value, *, s: Ints, axes: Ints, norm: Norm) -> Output:
    if s and s[-1] == -1:
        s = [*s[:-1], x.shape[axes[-1] if axes else -1]]
    return _transform(x, s, axes, norm, "to real", inverse=True)


_RAMP, _SPECTRUM = [1.0, 2.0, 3.0, 4.0], [10, -2 + 2j, -2, -2 - 2j]
_SQUARE, _SQUARE_SPECTRUM = [[1.0, 2.0], [3.0, 4.0]], [[10, -2], [-4, 0]]
_TO_SPECTRUM = Example(_SQUARE, gives=_SQUARE_SPECTRUM)
_FROM_SPECTRUM = Example(_SQUARE_SPECTRUM, gives=_SQUARE, of="complex64")


@_declare(_ALONG_AN_AXIS, Example(_RAMP, gives=_SPECTRUM))
def fft(x: Value, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Output:
    """The sums of x[j] exp(-2 pi i j k / n) along an axis, after x is cut or padded with zeros to n
    points. `norm` names the direction that divides by n; with ortho both divide by sqrt(n)."""
    return _transform(x, _one_length(n), [axis], norm)


@_declare(_ALONG_AN_AXIS, Example(_SPECTRUM, gives=_RAMP, of="complex64"))
def ifft(x: Value, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Output:
    """The inverse of fft: the sums of x[k] exp(2 pi i j k / n), by default divided by n."""
    return _transform(x, _one_length(n), [axis], norm, inverse=True)


@_declare(_ALONG_AN_AXIS, Example(_RAMP, norm="ortho", gives=[5, -1 + 1j, -1]), "from real")
def rfft(x: Value, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Output:
    """The first n // 2 + 1 elements of the fft of real numbers."""
    return _transform(x, _one_length(n), [axis], norm, "from real")


@_declare(_ALONG_AN_AXIS, Example(_SPECTRUM[:3], gives=_RAMP, of="complex64"), "to real")
def irfft(x: Value, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Output:
    """The real ifft of the Hermitian sequence of n points whose first half is x. For m inputs n is
    2 (m - 1) by default. Imaginary parts that must be zero are ignored."""
    return _transform(x, _one_length(n), [axis], norm, "to real", inverse=True)


@_declare(_ALONG_AN_AXIS, Example([1, 1j, 0], gives=[1, 3, 1, -1], of="complex64"), "to real")
def hfft(x: Value, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Output:
    """The real fft of the Hermitian sequence of n points whose first half is x, with n as for
    irfft."""
    return _transform(x, _one_length(n), [axis], norm, "to real")


@_declare(_ALONG_AN_AXIS, Example([1.0, 3.0, 1.0, -1.0], gives=[1, 1j, 0]), "from real")
def ihfft(x: Value, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Output:
    """The first n // 2 + 1 elements of the ifft of real numbers."""
    return _transform(x, _one_length(n), [axis], norm, "from real", inverse=True)


@_declare(_OVER_AXES, _TO_SPECTRUM)
def fftn(x: Value, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Output:
    """fft along each of the axes, by default all, with the lengths s."""
    return _transform(x, s, axes, norm)


@_declare(_OVER_AXES, _FROM_SPECTRUM)
def ifftn(x: Value, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Output:
    """ifft along each of the axes, by default all, with the lengths s."""
    return _transform(x, s, axes, norm, inverse=True)


@_declare(_OVER_AXES, _TO_SPECTRUM, "from real")
def rfftn(x: Value, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Output:
    """rfft along the last of the axes, then fft along the others."""
    return _transform(x, s, axes, norm, "from real")


@_declare(_OVER_AXES, _FROM_SPECTRUM, "to real")
def irfftn(x: Value, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Output:
    """ifft along all of the axes but the last, then irfft along that."""
    return _transform(x, s, axes, norm, "to real", inverse=True)


def _plane(axes: Ints) -> list[int]:
    return [-2, -1] if axes is None else axes


@_declare(_OVER_AXES, _TO_SPECTRUM, is_plane=True)
def fft2(x: Value, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Output:
    """fftn, by default over the last two axes."""
    return _transform(x, s, _plane(axes), norm)


@_declare(_OVER_AXES, _FROM_SPECTRUM, is_plane=True)
def ifft2(x: Value, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Output:
    """ifftn, by default over the last two axes."""
    return _transform(x, s, _plane(axes), norm, inverse=True)


@_declare(_OVER_AXES, _TO_SPECTRUM, "from real", is_plane=True)
def rfft2(x: Value, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Output:
    """rfftn, by default over the last two axes."""
    return _transform(x, s, _plane(axes), norm, "from real")


@_declare(_OVER_AXES, _FROM_SPECTRUM, "to real", is_plane=True)
def irfft2(x: Value, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Output:
    """irfftn, by default over the last two axes."""
    return _transform(x, s, _plane(axes), norm, "to real", inverse=True)


GRADIENTS = [backward(op, accuracy=NORMWISE, dtypes=COMPLEX) for op in (fft, ifft, fftn, ifftn)]

_SHIFTS = [
    Sample((5, 19)),
    Sample((5, 19), axes=-1),
    Sample((2, 3, 4), axes=[0, 2]),
    Sample((0, 3)).edge("empty"),
    Sample((5, 19), axes=2).invalid("an axis out of range"),
]


def _half_turn(x: Value, axes: int | Ints, direction: int) -> Value:
    over = axes_of(axes, x.ndim)
    shifts = [direction * (x.shape[axis] // 2) for axis in over]
    return m.move(lambda array: np.roll(array, shifts, over), x) if over else x


@operator(SELECTED, _SHIFTS, dtypes=ALL, examples=[Example([0, 1, -1], gives=[-1, 0, 1])])
def fftshift(x: Value, *, axes: int | Ints = None) -> Value:
    """Rolls each of the axes, by default all, so that frequency zero is in the middle."""
    return _half_turn(x, axes, 1)


@operator(SELECTED, _SHIFTS, dtypes=ALL, examples=[Example([-1, 0, 1], gives=[0, 1, -1])])
def ifftshift(x: Value, *, axes: int | Ints = None) -> Value:
    """The inverse of fftshift."""
    return _half_turn(x, axes, -1)


def _frequency_samples(dtype: str) -> list[Sample]:
    return [
        Sample(n=16, dtype=dtype),
        Sample(n=19, d=0.1, dtype=dtype),
        Sample(n=1, dtype=dtype).edge("one point"),
        Sample(n=-1, dtype=dtype).invalid("a negative length"),
    ]


_of_frequencies = partial(
    operator,
    PROPAGATED,
    _frequency_samples,
    works_in=dtype_asked_for,
    open_points="A spacing of zero.",
)


def _frequencies(count: int, n: int, d: float, dtype: str, *, signed: bool) -> Output:
    """The first `count` of n. If `signed`, those from half a turn onwards are negative."""
    require(n > 0, "n must be positive")
    require(dtype in FLOATS, "dtype must be a real floating type")
    cycles = np.arange(*result_shape([count]))
    cycles = np.where(2 * cycles < n, cycles, cycles - n) if signed else cycles
    return Output(m.lift(cycles) / (m.lift(n) * d), open=d == 0)


@_of_frequencies(examples=[Example(n=4, d=0.5, gives=[0.0, 0.5, -1.0, -0.5])])
def fftfreq(*, n: int, d: float = 1.0, dtype: DType = "float32") -> Output:
    """The frequency of each element of the fft of n points that are d apart."""
    return _frequencies(n, n, d, dtype, signed=True)


@_of_frequencies(examples=[Example(n=4, d=0.5, gives=[0.0, 0.5, 1.0])])
def rfftfreq(*, n: int, d: float = 1.0, dtype: DType = "float32") -> Output:
    """The frequency of each element of the rfft of n points that are d apart."""
    return _frequencies(n // 2 + 1, n, d, dtype, signed=False)
