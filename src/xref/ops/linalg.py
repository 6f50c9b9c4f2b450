"""Factorisations of stacks of matrices."""

from collections.abc import Iterator, Sequence

import gmpy2
import numpy as np

from xref import dtypes
from xref.numerics import arrays
from xref.numerics.arithmetic import Tier, current
from xref.numerics.rounding import widest
from xref.spec import INEXACT, Array, Claim, Example, Output, Sample, Value, m, operator, require
from xref.spec.accuracy import NORMWISE


def _singular_values(matrix: Array) -> Array:
    """One-sided Jacobi in MPFR: rotates pairs of rows until all are orthogonal."""
    rows = list(matrix if len(matrix) <= matrix.shape[1] else matrix.T)
    negligible = gmpy2.exp2(-150) * sum((abs(row) ** 2).sum() for row in rows)
    settled = False
    while not settled:
        settled = True
        for i, j in zip(*np.triu_indices(len(rows), 1), strict=True):
            overlap = (np.conj(rows[i]) * rows[j]).sum()
            if abs(overlap) > negligible:
                settled = False
                a, b = rows[i], rows[j] * (abs(overlap) / overlap)
                spread = (abs(b) ** 2).sum() - (abs(a) ** 2).sum()
                sine, cosine = gmpy2.sin_cos(gmpy2.atan(2 * abs(overlap) / spread) / 2)
                rows[i], rows[j] = a * cosine - b * sine, a * sine + b * cosine
    return np.array(sorted((gmpy2.sqrt((abs(r) ** 2).sum()) for r in rows), reverse=True), object)


def _is_a_decomposition(
    answer: Sequence[Array], expected: Sequence[Array], x: Array, **attrs: object
) -> Iterator[Claim]:
    if not x.size or not np.isfinite(x).all():
        return
    form = dtypes.format_of(answer[0].dtype.name)
    size, count = max(x.shape[-2:]), min(x.shape[-2:])
    # Backward stable methods stay within a modest multiple of n u; storing each factor adds more.
    tight = 16 * size * min(form.roundoff, 2.0**-24) + 4 * count**0.5 * form.roundoff
    u, s, vh = map(widest, answer)
    for name, factor in (("U", u.conj().swapaxes(-1, -2)), ("Vh", vh)):
        gram = factor @ factor.conj().swapaxes(-1, -2)
        error = np.abs(gram - np.eye(gram.shape[-1])).max()
        yield Claim(f"{name} is orthonormal", error, tight, 16 * tight)
    norm = widest(expected[1])[..., :1, None]
    if np.isfinite(norm).all():
        norm = np.maximum(norm, form.smallest_normal)
        product = (u[..., :count] * (s[..., None, :] / norm)) @ vh[..., :count, :]
        error = np.abs(product - widest(x) / norm).max()
        yield Claim("U S Vh is x, against its norm", error, tight, 16 * tight)


@operator(
    NORMWISE,
    [
        Sample((5, 3)),
        Sample((2, 3, 4), full_matrices=False),
        Sample((8, 8)),
        Sample((1, 1)).edge("one element"),
        Sample((0, 3, 3)).edge("empty batch"),
        Sample((3,)).invalid("a vector"),
    ],
    dtypes=INEXACT,
    verify=_is_a_decomposition,
    aliases=["linalg_svd"],
    open_points="U and Vh, which need only be orthonormal and give x back. A non-finite matrix.",
    examples=[Example([[0.0, 2.0], [-3.0, 0.0]], gives=(None, [3.0, 2.0], None))],
)
def svd(x: Value, *, full_matrices: bool = True) -> list[Output]:
    """U, S and Vh with x = U diag(S) Vh, S descending, and orthonormal columns and rows."""
    require(x.ndim >= 2, "x must have at least two axes")
    unusable = ~np.all(m.isfinite(x), axis=(-2, -1))[..., None]
    x = m.where(unusable[..., None], 0, x)
    u, s, vh = np.linalg.svd(x.nearest(), full_matrices=full_matrices)
    arithmetic = current()
    if arithmetic.tier is Tier.MPFR and x.size:
        matrices = x.data.reshape(-1, *x.shape[-2:])
        s = np.array([_singular_values(matrix) for matrix in matrices]).reshape(s.shape)
    reach = arrays.magnitude(s[..., :1]) * max(x.shape[-2:])
    errors = [
        reach * 4 * arithmetic.roundoff,
        reach * 64 * arithmetic.roundoff
        + arrays.magnitude(s[..., :1]) * arithmetic.format.roundoff,
    ]
    return [
        Output(m.exactly(u), by_property=True),
        Output(Value(s, errors), open=unusable),
        Output(m.exactly(vh), by_property=True),
    ]
