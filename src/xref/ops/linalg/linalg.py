"""Solutions, inverses, determinants and powers of stacks of matrices."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf, nan

import gmpy2
import numpy as np

from xref.base.dtypes import INEXACT, NUMBERS
from xref.numerics import arrays, elimination
from xref.numerics.allowances import bound_of, normwise
from xref.numerics.arithmetic import Tier, current
from xref.ops.common.copying import result_shape
from xref.ops.common.outputs import open_in, value_of
from xref.ops.common.samples import TWO_BY_TWO
from xref.ops.linalg import _matrices
from xref.records.kinds import Kind
from xref.spec import Array, Example, Input, Output, Sample, Value, m
from xref.spec.checks import broadcast, require
from xref.spec.operator import Convention
from xref.spec.tiling import by_matrices

FAMILY = "linalg"
_SINGULAR = "A matrix that is not finite, or too near to a singular one for the dtype."
_regular = partial(
    _matrices.on_matrices, domain={"x": _matrices.well_conditioned}, open_points=_SINGULAR
)
_ANY = Sample(Input((5, 5), range=(-4, 4)))
_ONES = Input((5, 5), fill=1)
_EXTREMES = (
    Sample(_ONES).edge("singular"),
    Sample(Input((5, 5), fill=0)).edge("zeros"),
    Sample(Input((5, 5), range=(-1e10, 1e10))).edge("large").only(["float32", "complex64"]),
    Sample(Input((5, 5), range=(-1e-10, 1e-10))).edge("small").only(["float32", "complex64"]),
)
_SQUARES = _matrices.square_samples(_ANY, *_EXTREMES)


def _lengths(x: Value, axis: int) -> Array:
    """2-norms along an axis, for bounds."""
    return np.asarray(np.hypot.reduce(np.abs(x.nearest()), axis, keepdims=True))


def _solution(a: Value, b: Value) -> Output:
    """(A + E) y = b gives |y - x| <= cond(A) |E| / |A| |y| for each column."""
    matrices = _matrices.Matrices.of(a, square=True)
    require(b.ndim >= 2 and b.shape[-2] == a.shape[-1], "the right-hand sides do not fit")
    batch = broadcast(a.shape[:-2], b.shape[:-2])
    result_shape([*batch, a.shape[-1], max(a.shape[-1], b.shape[-1])])
    nonfinite = ~m.isfinite(b).all(-2, keepdims=True)
    left, right = (np.broadcast_to(t.data, batch + t.shape[-2:]) for t in (matrices.x, b))
    x = Value(elimination.solve(left, right), is_complex=a.is_complex or b.is_complex)
    output = matrices.conditioned(x, matrices.condition, _lengths(x, -2))
    y = value_of(output)

    def for_b(g: Value) -> Value:
        return value_of(_solution(_matrices.adjoint_of(a), g))

    return _matrices.differentiable(
        replace(output, open=open_in(output) | nonfinite),
        (a, lambda g: -m.matmul(for_b(g), _matrices.adjoint_of(y))),
        (b, for_b),
    )


def _rearranged(output: Output, arrange: Callable[[Array], Array]) -> Output:
    return Output(m.move(arrange, value_of(output)), open=arrange(open_in(output)))


def _solve_for_vectors(x: Value, b: Value) -> Output:
    require(b.shape == x.shape[:-1], "b is not one vector for each matrix")
    return _rearranged(_solution(x, b[..., None]), lambda array: array[..., 0])


@_regular(
    [
        Sample((5, 5), (5, 3)),
        Sample((2, 3, 3), (3,)),
        Sample((2, 3, 3), (2, 3, 4)),
        Sample((19, 19), (19, 7)),
        Sample(Input((5, 5), range=(-4, 4)), (5, 3)),
        Sample((3, 3, 3), (3, 3)).edge("one right-hand matrix for a batch"),
        Sample((3, 3), (2, 3, 4)).edge("one matrix for a batch"),
        Sample(_ONES, (5, 3)).edge("singular"),
        Sample((5, 5), (5, 0)).edge("no right-hand sides"),
        Sample((5, 3), (5, 3)).invalid("a matrix that is not square"),
        Sample((5, 5), (3, 3)).invalid("right-hand sides of another length"),
    ],
    promotes=True,
    conventions=[
        Convention(Kind.OUTPUT_SHAPE, "b holds one vector for each matrix", _solve_for_vectors)
    ],
    aliases=["linalg_solve", "matrix_solve"],
    examples=[
        Example(TWO_BY_TWO, [17.0, 39.0], gives=[5.0, 6.0]),
        Example([[1.0, 2.0], [2.0, 4.0]], [1.0, 1.0], gives=[None, None]),
    ],
)
def solve(x: Value, b: Value) -> Output:
    """The y with x y = b. b is one vector, or a stack of matrices that broadcasts with x."""
    if b.ndim == 1:
        return _rearranged(_solution(x, b[:, None]), lambda array: array[..., 0])
    return _solution(x, b)


@_regular(
    [
        Sample((5, 5), (5, 3), upper=True),
        Sample((2, 3, 3), (2, 3, 4), upper=False),
        Sample((19, 19), (19, 7), upper=False, unitriangular=True),
        Sample((5, 5), (3, 5), upper=True, left=False),
        Sample((3, 3), (2, 3, 4), upper=True).edge("one matrix for a batch"),
        Sample((5, 5), (5, 0), upper=True).edge("no right-hand sides"),
        Sample((5, 3), (5, 3), upper=True).invalid("a matrix that is not square"),
        Sample((5, 5), (3, 3), upper=True).invalid("right-hand sides of another length"),
    ],
    domain={"x": _matrices.dominant},
    aliases=["linalg_solve_triangular"],
    examples=[Example(TWO_BY_TWO, [[5.0], [8.0]], upper=True, gives=[[1.0], [2.0]])],
)
def solve_triangular(
    x: Value, b: Value, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Output:
    """The y with T y = b, or unless `left` y T = b. T is a triangle of x, with ones on its diagonal
    if `unitriangular`; the rest of x is not read."""
    require(min(x.ndim, b.ndim) >= 2, "x and b must have at least two axes")
    require(x.shape[-1] == x.shape[-2], "the matrices must be square")
    lower = np.tri(x.shape[-1], k=-unitriangular, dtype=bool)
    triangle = m.where(lower.T if upper else lower, x, _matrices.identity_like(x))
    if left:
        return _solution(triangle, b)
    transposed = _solution(triangle.swapaxes(-1, -2), b.swapaxes(-1, -2))
    return _rearranged(transposed, lambda array: array.swapaxes(-1, -2))


@_regular(
    _SQUARES,
    aliases=["inverse", "linalg_inv", "matrix_inverse"],
    examples=[Example(TWO_BY_TWO, gives=[[-2.0, 1.0], [1.5, -0.5]])],
)
def inv(x: Value) -> Output:
    """The inverse of each matrix."""
    # Methods that invert the factors are stable by rows and not by columns, so the norm is whole.
    matrices = _matrices.Matrices.of(x, square=True)
    inverse = Value(
        elimination.solve(matrices.x.data, _matrices.identity_like(x).data), is_complex=x.is_complex
    )
    size = matrices.condition / matrices.norm / matrices.scale
    output = matrices.conditioned(inverse, matrices.condition, size)
    y = _matrices.adjoint_of(value_of(output))
    return _matrices.differentiable(output, (x, lambda g: -m.matmul(m.matmul(y, g), y)))


def _times_inverse_adjoint(factors: Value, x: Value) -> Value:
    """The gradient of a function of the determinant, by Jacobi's formula."""
    return factors[..., None, None] * _matrices.adjoint_of(value_of(inv.formula(x)))


def _in_tier(precise: Array, is_complex: bool) -> Array:
    if current().tier is Tier.MPFR:
        return precise
    return arrays.to_float64(precise, is_complex=is_complex)


def _at_random(x: Value) -> float:
    """The singular values' moves add up to this part of their worst case."""
    return float(min(2 / np.sqrt(max(x.shape[-1], 1)), 1))


def _log_errors(matrices: _matrices.Matrices) -> list[Array]:
    """Bounds on log |det|, the sum of the singular values' logarithms. Each value moves by |E|, and
    each logarithm is rounded."""
    logs = np.abs(np.log(matrices.spectrum) + np.log(matrices.scale))
    terms = np.where(logs < inf, logs, 0).sum(-1, keepdims=True)
    return [
        (np.log1p(bound * matrices.norm / matrices.spectrum).sum(-1, keepdims=True) + bound * terms)
        for bound in matrices.backward_error
    ]


@_matrices.on_matrices(
    _SQUARES,
    domain=_matrices.well_conditioned,
    aliases=["linalg_det", "matrix_determinant"],
    open_points="A matrix that is not finite.",
    examples=[
        Example(TWO_BY_TWO, gives=-2.0),
        Example([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]], gives=0.0, of="float64"),
    ],
    tiling=partial(by_matrices, ranks=[0]),
)
def det(x: Value) -> Output:
    """The determinant of each matrix."""
    matrices = _matrices.Matrices.of(x, square=True)
    value = _in_tier(elimination.determinant(matrices.x.data), x.is_complex)
    errors = []
    # |det(A + E) - det(A)| <= prod(s + |E|) - prod(s), which also holds for a singular A.
    for bound in matrices.backward_error:
        reach = bound * matrices.norm
        logs = np.log(matrices.spectrum + reach) + np.log(matrices.scale)
        share = -np.expm1(-np.log1p(reach / matrices.spectrum).sum(-1))
        errors.append(np.nan_to_num(np.exp(logs.sum(-1) + np.log(share)), posinf=inf)[..., 0])
    errors[1] = errors[1] * _at_random(x)
    size = np.abs(arrays.to_float64(value, is_complex=x.is_complex))
    # Some kernels take the exponential of the logarithm.
    determinant = m.through(
        m.uncertain(Value(value, is_complex=x.is_complex), *errors),
        size * np.abs(np.log(size)) / 16,
    )
    unusable = matrices.unusable[..., 0, 0]
    output = Output(m.where(unusable, nan, determinant), open=unusable)
    return _matrices.differentiable(
        output, (x, lambda g: _times_inverse_adjoint(g * determinant.conj(), x))
    )


def _sign_and_logarithm(x: Value) -> tuple[Value, Value, Array]:
    matrices = _matrices.Matrices.of(x, square=True)
    value = elimination.determinant(matrices.x.data)
    size = arrays.magnitude(value)
    sign = _in_tier(np.asarray(value / np.where(size == 0, 1, size), object), x.is_complex)
    logarithm = _in_tier(arrays.each(gmpy2.log, size), False)
    # Only a row or column of zeros is singular in every order of elimination.
    zero = np.asarray(np.any([(x == 0).all(axis).any(-1) for axis in (-1, -2)], axis=0))
    errors = [np.where(zero, 0, error[..., 0, 0]) for error in _log_errors(matrices)]
    hopeless = ~(matrices.condition * matrices.backward_error[0] < _matrices.ILL_CONDITIONED)[
        ..., 0, 0
    ]
    unusable = matrices.unusable[..., 0, 0]
    errors[1] = np.minimum(errors[1] * _at_random(x), errors[0] + 3 * _matrices.MAX_DEVIATION)
    unit = m.uncertain(Value(sign, is_complex=True), *errors) if x.is_complex else Value(sign)
    return (
        m.where(unusable, nan, unit),
        m.where(unusable, nan, m.uncertain(Value(logarithm), *errors)),
        unusable | (hopeless & ~zero),
    )


@_regular(
    _SQUARES,
    aliases=["linalg_slogdet", "log_matrix_determinant"],
    examples=[
        Example(TWO_BY_TWO, gives=(-1.0, 0.69314718)),
        Example([[1.0, 2.0], [0.0, 0.0]], gives=(0.0, -inf)),
    ],
    tiling=partial(by_matrices, ranks=[0]),
)
def slogdet(x: Value) -> list[Output]:
    """The sign of each determinant, and the logarithm of its magnitude."""
    sign, logarithm, is_open = _sign_and_logarithm(x)
    return [Output(sign, open=is_open), Output(logarithm, open=is_open)]


@_regular(
    _matrices.square_samples(
        _ANY.edge("a determinant of either sign"),
        Sample(Input((2, 2), values=(1, 2, 3, 4))).edge("a negative determinant"),
        *_EXTREMES,
    ),
    dtypes=_matrices.WIDE_REALS,
    domain=_matrices.positive_determinant,
    examples=[Example([[2.0, 1.0], [4.0, 3.0]], gives=0.69314718), Example(TWO_BY_TWO, gives=nan)],
    tiling=partial(by_matrices, ranks=[0]),
)
def logdet(x: Value) -> Output:
    """The logarithm of each determinant, which is NaN for a negative one."""
    sign, logarithm, is_open = _sign_and_logarithm(x)
    output = Output(m.where(sign < 0, nan, logarithm), open=is_open)
    return _matrices.differentiable(output, (x, lambda g: _times_inverse_adjoint(g, x)))


def _inverse_if_positive(x: Value) -> Output:
    inverse = inv.formula(x)
    return Output(inverse.value, open=inverse.open | (_sign_and_logarithm(x)[0] < 0).any())


@_matrices.on_matrices(
    _matrices.square_samples(
        *(Sample((5, 5), n=n).only(INEXACT if n < 0 else NUMBERS) for n in (0, 1, 6, -1, -2)), n=3
    ),
    dtypes=NUMBERS,
    domain=_matrices.well_conditioned,
    aliases=["linalg_matrix_power"],
    open_points="A matrix that is not finite, a negative power of a nearly singular one, and a "
    "power that cancellation leaves no digits of.",
    examples=[
        Example(TWO_BY_TWO, n=3, gives=[[37.0, 54.0], [81.0, 118.0]]),
        Example(TWO_BY_TWO, n=-2, gives=[[5.5, -2.5], [-3.75, 1.75]]),
    ],
)
def matrix_power(x: Value, *, n: int) -> Output:
    """The product of n copies of each matrix, or of -n copies of its inverse."""
    require(x.ndim >= 2 and x.shape[-1] == x.shape[-2], "the matrices must be square")
    require(n >= 0 or not m.is_integer(), "an integer matrix has no negative powers")
    if n in (0, 1):
        return Output(x if n else _matrices.identity_like(x))
    base = inv.formula(x) if n < 0 else Output(x)
    power = value_of(base)
    for bit in f"{abs(n):b}"[1:]:
        power = m.matmul(power, power)
        power = m.matmul(power, value_of(base)) if bit == "1" else power
        if m.is_integer():
            power = Value(power.data % 2**64)
    if m.is_integer():
        return Output(power)
    is_open: Array = open_in(base) | ~m.isfinite(x).all((-2, -1), keepdims=True)
    if power.size:
        power = normwise(power, (-2, -1))
        if abs(n) > 2:
            size = arrays.magnitude(power.data).max((-2, -1), keepdims=True)
            is_open = is_open | (bound_of(power) > size * _matrices.ILL_CONDITIONED)
    return Output(power, open=is_open)


GRADIENTS = [
    *map(_matrices.backward_unless_open, (solve, solve_triangular, inv)),
    _matrices.backward_unless_open(det, inv.formula),
    _matrices.backward_unless_open(logdet, _inverse_if_positive),
]
