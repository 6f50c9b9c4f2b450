"""What solvers and factorisations share: their error model, and matrices to try them on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.numerics import spectra
from xref.numerics.elimination import adjoint
from xref.numerics.rounding import widest
from xref.numerics.value import Pullback
from xref.ops.common.outputs import open_in, value_of
from xref.spec import Array, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import NORMWISE
from xref.spec.checks import broadcast, require
from xref.spec.derive import folded
from xref.spec.draw import Draw
from xref.spec.operator import Operator
from xref.spec.tiling import by_matrices

# The standard has no narrower dtypes, so for those the result's dtype is unspecified.
WIDE_REALS = ("float32", "float64")
WIDE = (*WIDE_REALS, *dtypes.COMPLEX)

# Relative errors. A result whose bound, before the rule doubles it, would pass the first is
# unspecified, and no deviation passes the second.
ILL_CONDITIONED, MAX_DEVIATION = 1 / 32, 1 / 18

on_matrices = partial(operator, NORMWISE, dtypes=WIDE, tiling=by_matrices)


def backward_error(size: int, dtype: str) -> tuple[float, float]:
    """The bound and the deviation of |E| / |A|, where a stable method has solved for A + E.

    Elimination with partial pivoting, Cholesky's method, and anything made of reflections and
    rotations pass each element through O(n) steps, each of a few roundings and none of which
    amplifies the others' (growth in elimination being modest on all but contrived matrices). So
    the worst case is a small multiple of n u, taken as 16 n u, and independent roundings add up
    as in any sum, to 4 sqrt(n) u. Real methods lie anywhere between, so the deviation is half the
    worst case. Storing each element in a narrow dtype adds a rounding in no particular direction,
    of which only a part lies in the worst one.
    """
    stored = dtypes.format_of(dtype).roundoff
    register, root = min(stored, 2.0**-24), math.sqrt(max(size, 1))
    return 4 * root * register, 8 * root**2 * register + stored / (5 * root)


def largest_backward_error(size: int, dtype: str) -> float:
    """The worst case of |E| / |A|, with every step stored in the dtype."""
    stored = dtypes.format_of(dtype).roundoff
    return 16 * max(size, 1) * min(stored, 2.0**-24) + math.sqrt(max(size, 1)) * stored


def scale_of(x: Array) -> Array:
    """For each matrix, a power of two that brings it to where squares stay in range."""
    largest = np.maximum(np.abs(x.real), np.abs(x.imag)).max((-2, -1), initial=0, keepdims=True)
    return np.asarray(np.ldexp(1.0, np.maximum(np.frexp(largest)[1] - 1, -1000)))


@dataclass(frozen=True)
class Matrices:
    """A stack of matrices. Facts about each have its two axes, with size 1."""

    x: Value  # with zeros in place of the unusable matrices
    unusable: Array
    asymmetry: Array | float = 0.0  # the relative change that made it Hermitian

    @classmethod
    def of(cls, x: Value, *, square: bool = False) -> "Matrices":
        require(x.ndim >= 2, "a matrix needs two axes")
        require(not square or x.shape[-1] == x.shape[-2], "the matrices must be square")
        nonfinite = np.asarray(~m.isfinite(x).all((-2, -1), keepdims=True))
        return cls(m.where(nonfinite, 0, x), nonfinite)

    @classmethod
    def hermitian(cls, x: Value) -> "Matrices":
        """Kernels read either triangle or their mean, so they must agree to within rounding."""
        given = cls.of(x, square=True)
        skew = np.linalg.norm(given.scaled - adjoint(given.scaled), axis=(-2, -1), keepdims=True)
        asymmetry = skew / np.where(skew > 0, given.norm, 1)
        unusable = given.unusable | (asymmetry > largest_backward_error(x.shape[-1], m.dtype()))
        mean = Value((given.x.data + adjoint(given.x.data)) / 2, is_complex=x.is_complex)
        return cls(mean, unusable, asymmetry)

    @cached_property
    def scale(self) -> Array:
        return scale_of(self.x.nearest())

    @cached_property
    def scaled(self) -> Array:
        return np.asarray(self.x.nearest() / self.scale)

    @cached_property
    def spectrum(self) -> Array:
        """A row of the singular values of `scaled`, good enough for bounds."""
        return spectra.singular_values(self.scaled)[..., None, :]

    @property
    def norm(self) -> Array:
        """The 2-norm of `scaled`."""
        return np.asarray(self.spectrum.max(-1, initial=0, keepdims=True))

    @property
    def condition(self) -> Array:
        least = self.spectrum.min(-1, initial=math.inf, keepdims=True)
        return np.where(least > 0, self.norm / least, math.inf)

    @property
    def backward_error(self) -> list[Array]:
        bounds = backward_error(max(self.x.shape[-2:]), m.dtype())
        return [np.asarray(bound + self.asymmetry) for bound in bounds]

    def spectral(self, values: Array) -> Value:
        """Singular or Hermitian eigenvalues, which move by no more than |E| (Weyl)."""
        errors = [(bound * self.norm * self.scale)[..., 0] for bound in self.backward_error]
        return m.where(self.unusable[..., 0], math.nan, m.uncertain(Value(values), *errors))

    def conditioned(self, result: Value, condition: Array, size: Array) -> Output:
        """A result that moves by `condition` times |E| / |A| of its `size`, or is unspecified."""
        tight, deviation = (error * condition for error in self.backward_error)
        errors = (
            np.minimum(tight, ILL_CONDITIONED) * size,
            np.minimum(deviation, MAX_DEVIATION) * size,
        )
        bounded = m.uncertain(result.constant(), *errors)
        is_open = self.unusable | ~(tight < ILL_CONDITIONED)
        return Output(m.where(self.unusable, math.nan, bounded), open=is_open)


def adjoint_of(x: Value) -> Value:
    return x.swapaxes(-1, -2).conj()


def identity_like(x: Value) -> Value:
    eye = np.broadcast_to(np.eye(x.shape[-1], dtype=np.int8), x.shape)
    return m.exactly(eye.astype(complex) if x.is_complex else eye)


def differentiable(output: Output, *pullbacks: tuple[Value, Pullback]) -> Output:
    """An output of an elimination, with its gradients in closed form."""
    return replace(output, value=value_of(output).with_gradient(*pullbacks))


def backward_unless_open(op: Operator, guard: Callable[..., Output] | None = None) -> Operator:
    """op's gradient, unspecified for each matrix whose result is, or `guard`'s result."""
    gradient = backward(op, open_points="The gradient where the operator or the inverse is open.")

    def formula(grad: Value, *inputs: Value, **attrs: Any) -> list[Output]:
        outputs = gradient.formula(grad, *inputs, **attrs)
        batch = broadcast(*(x.shape[:-2] for x in inputs))
        marks = open_in((guard or op.formula)(*inputs, **attrs))
        is_open = np.asarray(marks.any(tuple(range(len(batch), marks.ndim))))[..., None, None]

        def marked(output: Output) -> Output:
            shape = output.value.shape
            return replace(output, open=folded(is_open, shape) if len(shape) > 1 else is_open.any())

        return list(map(marked, outputs))

    return replace(gradient, formula=formula)


def _dominant_diagonal(draw: Draw, rest: Array, signs: Array | float) -> Array:
    """A diagonal of 3 to 4 beside the rest, scaled to a norm below 2 or so."""
    rows, columns = draw.shape[-2:]
    diagonal = widest(draw.uniform(3, 4)).real * signs
    return np.where(np.eye(rows, columns), diagonal, rest * (1 / math.sqrt(max(rows, columns, 1))))


def dominant(draw: Draw) -> Array:
    """Matrices that are well conditioned, as are their triangles."""
    rest = widest(draw.uniform(-1, 1))
    return _dominant_diagonal(draw, rest, np.where(rest.real < 0, -1.0, 1.0))


def well_conditioned(draw: Draw) -> Array:
    """With the large elements off the diagonal, so that elimination has to pivot."""
    return np.roll(dominant(draw), 1, axis=-2)


def positive_determinant(draw: Draw) -> Array:
    return _dominant_diagonal(draw, widest(draw.uniform(-1, 1)), 1.0)


def hermitian(draw: Draw) -> Array:
    half = widest(draw.uniform(-2, 2))
    return np.asarray(half + adjoint(half))


def positive_definite(draw: Draw) -> Array:
    return _dominant_diagonal(draw, hermitian(draw) * 0.25, 1.0)


def square_samples(*more: Sample, **attrs: object) -> list[Sample]:
    return [
        Sample((5, 5), **attrs),
        Sample((2, 3, 3), **attrs),
        Sample((19, 19), **attrs),
        *more,
        Sample((1, 1), **attrs).edge("one element"),
        Sample((0, 0), **attrs).edge("no elements"),
        Sample((0, 3, 3), **attrs).edge("empty batch"),
        Sample((5, 3), **attrs).invalid("a matrix that is not square"),
        Sample((3,), **attrs).invalid("a vector"),
    ]


def rectangular_samples(*more: Sample) -> list[Sample]:
    return [
        Sample((5, 3)),
        Sample((2, 3, 4)),
        Sample((8, 8)),
        *more,
        Sample((1, 1)).edge("one element"),
        Sample((0, 3)).edge("no rows"),
        Sample((0, 3, 3)).edge("empty batch"),
        Sample((3,)).invalid("a vector"),
    ]
