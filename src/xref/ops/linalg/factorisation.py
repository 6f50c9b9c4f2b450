"""Factorisations of stacks of matrices.

Factors that are not unique are judged by their properties. LAPACK supplies one right answer for
them, on which no verdict rests.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np

from xref.base import dtypes
from xref.numerics import elimination, spectra
from xref.numerics.elimination import adjoint
from xref.numerics.rounding import widest
from xref.ops.common.outputs import value_of
from xref.ops.linalg import _matrices
from xref.records.kinds import Kind
from xref.spec import REALS, Array, Claim, Convention, Example, Input, Output, Sample, Value, m
from xref.spec.tiling import by_matrices

FAMILY = "factorisation"
_NONFINITE = "A matrix that is not finite."
_NOT_HERMITIAN = "A matrix that is not finite, or not Hermitian to within rounding."
_RANK_ONE = Sample(Input((5, 3), fill=1)).edge("rank one")
_REPEATED = Sample(Input((5, 5), fill=1)).edge("repeated eigenvalues")
_ANTIDIAGONAL, _SYMMETRIC = [[0.0, 2.0], [-3.0, 0.0]], [[2.0, 1.0], [1.0, 2.0]]


class _Properties:
    """Measures the properties of an answer, on the matrices whose own factors are finite.

    A stable method's factors are within its backward error of orthonormal ones, which are exact
    for A + E. A property involves up to three factors, and E, so it is off by four such errors;
    storing the factors adds as many roundings. The loose bound is tripled, as in the rule.
    """

    def __init__(self, answer: Sequence[Array], expected: Sequence[Array], x: Array) -> None:
        batch = x.shape[:-2]
        usable = np.ones(batch, bool)
        for array in (x, *expected):
            usable &= np.isfinite(array).all(tuple(range(len(batch), array.ndim)))
        self.answer = [widest(array)[usable] for array in answer]
        self.expected = [widest(array)[usable] for array in expected]
        dtype, size = answer[0].dtype.name, max(x.shape[-2:])
        form = dtypes.format_of(dtype)
        self._scale = _matrices.scale_of(widest(x)[usable])
        self.x = widest(x)[usable] / self._scale
        norm = spectra.singular_values(self.x).max(-1, initial=0)[:, None, None]
        self.norm = np.maximum(norm, form.smallest_normal / self._scale)
        tight, loose = (
            _matrices.backward_error(size, dtype)[0],
            _matrices.largest_backward_error(size, dtype),
        )
        self.tight, self._loose = 4 * (tight + form.roundoff), min(12 * loose, 0.5)

    def scaled(self, factor: Array) -> Array:
        """A matrix, or a vector as a row, in the units of `x`."""
        return np.asarray((factor[:, None, :] if factor.ndim == 2 else factor) / self._scale)

    def small(self, text: str, error: Array, slack: float = 0.0) -> Claim:
        worst = np.abs(error).max(initial=0)
        return Claim(text, worst, self.tight + slack, max(self.tight, self._loose) + slack)

    def orthonormal(self, name: str, columns: Array) -> Claim:
        gram = adjoint(columns) @ columns
        return self.small(f"{name} is orthonormal", gram - np.eye(gram.shape[-1]))

    def gives_x(self, name: str, product: Array, slack: float = 0.0) -> Claim:
        return self.small(f"{name} is x, against its norm", (product - self.x) / self.norm, slack)


def _one_answer(matrices: _matrices.Matrices, factor: Array) -> Output:
    unusable = matrices.unusable if factor.ndim == matrices.x.ndim else matrices.unusable[..., 0]
    return Output(m.exactly(np.where(unusable, np.nan, factor)), open=unusable, by_property=True)


def _is_an_svd(
    answer: Sequence[Array], expected: Sequence[Array], x: Array, **attrs: object
) -> Iterator[Claim]:
    check, count = _Properties(answer, expected, x), min(x.shape[-2:])
    u, s, vh = check.answer
    yield check.orthonormal("U", u)
    yield check.orthonormal("Vh", adjoint(vh))
    yield check.gives_x("U S Vh", (u[..., :count] * check.scaled(s)) @ vh[:, :count])


@_matrices.on_matrices(
    _matrices.rectangular_samples(_RANK_ONE),
    aliases=["linalg_svdvals"],
    open_points=_NONFINITE,
    examples=[Example(_ANTIDIAGONAL, gives=[3.0, 2.0])],
    tiling=partial(by_matrices, ranks=[1]),
)
def svdvals(x: Value) -> Output:
    """The singular values of each matrix, in descending order."""
    matrices = _matrices.Matrices.of(x)
    values = matrices.spectral(spectra.singular_values(matrices.x.data))
    return Output(values, open=matrices.unusable[..., 0])


@_matrices.on_matrices(
    _matrices.rectangular_samples(Sample((2, 3, 4), full_matrices=False), _RANK_ONE),
    verify=_is_an_svd,
    aliases=["linalg_svd"],
    open_points=f"U and Vh, which need only be orthonormal and give x back. {_NONFINITE}",
    examples=[Example(_ANTIDIAGONAL, gives=(None, [3.0, 2.0], None))],
    tiling=partial(by_matrices, ranks=[2, 1, 2]),
)
def svd(x: Value, *, full_matrices: bool = True) -> list[Output]:
    """U, S and Vh with x = U diag(S) Vh, S descending, and orthonormal columns and rows."""
    matrices = _matrices.Matrices.of(x)
    u, _, vh = np.linalg.svd(matrices.scaled, full_matrices=full_matrices)
    return [_one_answer(matrices, u), svdvals.formula(x), _one_answer(matrices, vh)]


def _is_a_qr(
    answer: Sequence[Array], expected: Sequence[Array], x: Array, **attrs: object
) -> Iterator[Claim]:
    check = _Properties(answer, expected, x)
    q, r = check.answer
    yield Claim("R is upper triangular", np.abs(np.tril(r, -1)).max(initial=0))
    yield check.orthonormal("Q", q)
    yield check.gives_x("Q R", q @ check.scaled(r))


@_matrices.on_matrices(
    _matrices.rectangular_samples(Sample((5, 3), mode="complete"), _RANK_ONE),
    verify=_is_a_qr,
    aliases=["linalg_qr"],
    open_points=f"Q and R, which need only have their form and give x back. {_NONFINITE}",
    examples=[Example([[2.0, 1.0], [0.0, 3.0]], gives=([[1, 0], [0, 1]], [[2, 1], [0, 3]]))],
)
def qr(x: Value, *, mode: Literal["reduced", "complete"] = "reduced") -> list[Output]:
    """Q with orthonormal columns and an upper triangular R with x = Q R. Q has min(M, N) columns,
    or M if complete."""
    matrices = _matrices.Matrices.of(x)
    q, r = np.linalg.qr(matrices.scaled, mode)
    return [_one_answer(matrices, q), _one_answer(matrices, r * matrices.scale)]


@_matrices.on_matrices(
    _matrices.square_samples(
        Sample((5, 5), upper=True), Sample(Input((5, 5), fill=-1)).edge("not positive definite")
    ),
    domain=_matrices.positive_definite,
    aliases=["linalg_cholesky"],
    open_points=f"{_NOT_HERMITIAN} One that is not safely positive definite in the dtype.",
    examples=[
        Example([[4.0, 2.0], [2.0, 10.0]], gives=[[2.0, 0.0], [1.0, 3.0]]),
        Example([[4, 2j], [-2j, 10]], upper=True, gives=[[2, 1j], [0, 3]], of="complex128"),
    ],
)
def cholesky(x: Value, *, upper: bool = False) -> Output:
    """The lower triangular L with a positive diagonal and x = L L^H, or if `upper` its adjoint."""
    matrices = _matrices.Matrices.hermitian(x)
    factor = Value(elimination.cholesky(matrices.x.data), is_complex=x.is_complex)
    definite = m.isfinite(factor).all((-2, -1), keepdims=True)
    # Sun's bound: L moves by at most cond(A) |E| / |A| of its norm, which is sqrt |A|.
    condition, triangle = np.where(definite, matrices.condition, np.inf), np.tri(x.shape[-1])
    norm = np.sqrt(matrices.norm) * np.sqrt(matrices.scale)
    output = matrices.conditioned(factor, condition, norm * triangle)
    lower = value_of(output)

    def pullback(g: Value) -> Value:
        """The Hermitian part of L^-H P L^-1, where P is L^H g's lower half."""
        identity = _matrices.identity_like(x).data
        exact = Value(elimination.solve(factor.data, identity), is_complex=x.is_complex)
        # L^-1 moves by |L^-1|^2 times L's own move.
        inverse = value_of(matrices.conditioned(exact, condition, condition / norm * triangle))
        half = m.matmul(_matrices.adjoint_of(lower), g) * (triangle - np.eye(len(triangle)) / 2)
        gradient = m.matmul(m.matmul(_matrices.adjoint_of(inverse), half), inverse)
        return (gradient + _matrices.adjoint_of(gradient)) / 2

    output = _matrices.differentiable(output, (x, pullback))
    return Output(_matrices.adjoint_of(value_of(output)), open=output.open) if upper else output


cholesky_backward = _matrices.backward_unless_open(cholesky)


def _eigenvalues(matrices: _matrices.Matrices, step: int) -> Output:
    values = matrices.spectral(spectra.hermitian_eigenvalues(matrices.x.data))
    return Output(values[..., ::step], open=matrices.unusable[..., 0])


def _eigenpairs(x: Value, step: int) -> list[Output]:
    matrices = _matrices.Matrices.hermitian(x)
    vectors = np.linalg.eigh(matrices.scaled)[1][..., ::step]
    return [_eigenvalues(matrices, step), _one_answer(matrices, vectors)]


def _diagonalises(answer: Sequence[Array], expected: Sequence[Array], x: Array) -> Iterator[Claim]:
    check = _Properties(answer, expected, x)
    w, v = check.answer
    asymmetry = np.abs((check.x - adjoint(check.x)) / check.norm).max(initial=0)
    yield check.orthonormal("V", v)
    yield check.gives_x("V diag(w) V^H", (v * check.scaled(w)) @ adjoint(v), asymmetry)


_DESCENDING = "the eigenvalues are in descending order"
_eigenproblem = partial(_matrices.on_matrices, _matrices.square_samples(_REPEATED))


@_eigenproblem(
    domain=_matrices.hermitian,
    conventions=[
        Convention(
            Kind.ORDER, _DESCENDING, lambda x: _eigenvalues(_matrices.Matrices.hermitian(x), -1)
        )
    ],
    aliases=["linalg_eigvalsh"],
    open_points=_NOT_HERMITIAN,
    examples=[
        Example(_SYMMETRIC, gives=[1.0, 3.0]),
        Example([[2, 1j, 0], [-1j, 2, 0], [0, 0, -5]], gives=[-5, 1, 3], of="complex128"),
    ],
    tiling=partial(by_matrices, ranks=[1]),
)
def eigvalsh(x: Value) -> Output:
    """The eigenvalues of each Hermitian matrix, in ascending order."""
    return _eigenvalues(_matrices.Matrices.hermitian(x), 1)


@_eigenproblem(
    domain=_matrices.hermitian,
    conventions=[Convention(Kind.ORDER, _DESCENDING, lambda x: _eigenpairs(x, -1))],
    verify=_diagonalises,
    aliases=["linalg_eigh", "self_adjoint_eig_v2"],
    open_points=f"V, which need only be orthonormal and give x back. {_NOT_HERMITIAN}",
    examples=[Example(_SYMMETRIC, gives=([1.0, 3.0], None))],
    tiling=partial(by_matrices, ranks=[1, 2]),
)
def eigh(x: Value) -> list[Output]:
    """The ascending eigenvalues w and orthonormal eigenvectors V with x = V diag(w) V^H."""
    return _eigenpairs(x, 1)


def _is_the_spectrum(
    answer: Sequence[Array], expected: Sequence[Array], x: Array
) -> Iterator[Claim]:
    """Each value must be an eigenvalue of some x + E, and none may be missing or repeated."""
    from scipy.optimize import linear_sum_assignment

    check = _Properties(answer, expected, x)
    w = check.scaled(check.answer[0])
    if not np.isfinite(w).all():
        yield Claim("the eigenvalues are finite", np.inf)
        return
    if len(answer) == 2:
        v = check.answer[1]
        yield check.small("each eigenvector has length 1", np.linalg.norm(v, axis=-2) - 1)
        yield check.small("x V is V diag(w), against its norm", (check.x @ v - v * w) / check.norm)
    for a, (given,), norm in zip(check.x, w, check.norm, strict=True) if x.size else ():
        if len(answer) == 1:
            least = [spectra.singular_values(a - value * np.eye(len(a)))[-1] for value in given]
            yield check.small("x - w I is singular, against x's norm", np.array(least) / norm)
        values, vectors = np.linalg.eig(a)
        # Bauer and Fike: eigenvalues move by at most cond(V) |E|.
        condition = np.linalg.cond(vectors)
        if condition * check.tight < _matrices.ILL_CONDITIONED:
            distances = np.abs(given[:, None] - values)
            paired = distances[linear_sum_assignment(distances**2)]
            yield check.small("every eigenvalue is there", paired / (norm * condition))
        yield check.small("w sums to the trace", (given.sum() - np.trace(a)) / (norm * len(a)))


def _general_eigenpairs(x: Value, *, real: bool = False) -> list[Output]:
    matrices = _matrices.Matrices.of(x, square=True)
    w, v = (part.real if real else part.astype(complex) for part in np.linalg.eig(matrices.scaled))
    return [_one_answer(matrices, w * matrices.scale[..., 0]), _one_answer(matrices, v)]


def _real_if_possible(count: int) -> Convention:
    return Convention(
        Kind.OUTPUT_DTYPE,
        "the result is real when every eigenvalue is",
        lambda x: _general_eigenpairs(x, real=True)[:count],
        dtypes=REALS,
    )


_TRIANGULAR = [[1.0, 2.0], [0.0, 3.0]]


@_eigenproblem(
    verify=_is_the_spectrum,
    conventions=[_real_if_possible(1)],
    aliases=["linalg_eigvals"],
    open_points=f"The order of the eigenvalues. {_NONFINITE}",
    examples=[Example(_TRIANGULAR, gives=[1, 3])],
    tiling=partial(by_matrices, ranks=[1]),
)
def eigvals(x: Value) -> Output:
    """The eigenvalues of each matrix, as complex numbers in any order."""
    return _general_eigenpairs(x)[0]


@_eigenproblem(
    verify=_is_the_spectrum,
    conventions=[_real_if_possible(2)],
    aliases=["linalg_eig"],
    open_points=f"The order of the eigenvalues, and the choice of eigenvectors. {_NONFINITE}",
    examples=[Example(_TRIANGULAR, gives=([1, 3], None))],
    tiling=partial(by_matrices, ranks=[1, 2]),
)
def eig(x: Value) -> list[Output]:
    """Complex eigenvalues w in any order, and eigenvectors V of length 1 with x V = V diag(w)."""
    return _general_eigenpairs(x)
