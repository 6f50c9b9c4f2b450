"""Ranks, pseudo-inverses and norms, which follow from singular values."""

from dataclasses import replace
from functools import partial
from math import inf
from typing import Literal

import numpy as np

from xref.numerics import arrays, spectra
from xref.numerics.arithmetic import current
from xref.ops.common.samples import TWO_BY_TWO
from xref.ops.linalg import _matrices
from xref.spec import INEXACT, Array, Example, Input, Output, Sample, Value, m, operator, require
from xref.spec.accuracy import EXACT_IN_STEPS, NORMWISE
from xref.spec.tiling import by_matrices

FAMILY = "spectral"


def _rank_at_cutoff(
    matrices: _matrices.Matrices, rtol: float | None
) -> tuple[Array, Array, Array, Array]:
    """The singular values, how many pass the cutoff, and the `open` and `customary` masks.

    The default cutoff, 2 n u, is meant to lie above the noise in a zero singular value, so a value
    is undecided only within half of that from the cutoff. A kernel that errs by more, but within
    its largest backward error, or whose default is ten times larger, differs. So does one that
    widens a narrow dtype, and takes the wider one's default.
    """
    size, stored = max(matrices.x.shape[-2:]), current().format.roundoff
    require(rtol is None or rtol >= 0, "rtol must not be negative")
    values = spectra.singular_values(matrices.x.data)
    largest = values[..., :1]
    cutoff = largest * (2 * size * stored if rtol is None else rtol)
    margin = arrays.magnitude(values - cutoff)
    undecided = (margin < largest * (size * current().roundoff)).any(-1)
    near = (margin < largest * (3 * _matrices.largest_backward_error(size, m.dtype()))).any(-1)
    if rtol is None and m.dtype() not in _matrices.WIDE:
        near = near | (values <= cutoff).any(-1)
    is_open = undecided | matrices.unusable[..., 0, 0]
    return values, np.asarray((values > cutoff).sum(-1)), np.asarray(is_open), np.asarray(near)


_AT_CUTOFF = "A matrix that is not finite, or has a singular value within rounding of the cutoff."
_TRUNCATED = _matrices.rectangular_samples(
    Sample((8, 8), rtol=0.4),
    Sample(Input((5, 3), fill=1)).edge("rank one"),
    Sample(Input((5, 3), fill=0)).edge("zeros"),
)


@operator(
    EXACT_IN_STEPS,
    _TRUNCATED,
    aliases=["linalg_matrix_rank"],
    examples=[Example([[1.0, 2.0], [2.0, 4.0]], gives=1), Example(TWO_BY_TWO, rtol=0.1, gives=1)],
    dtypes=_matrices.WIDE,
    open_points=_AT_CUTOFF,
    tiling=partial(by_matrices, ranks=[0]),
)
def matrix_rank(x: Value, *, rtol: float | None = None) -> Output:
    """How many singular values exceed rtol times the largest. By default rtol is max(M, N) eps."""
    _, rank, is_open, near = _rank_at_cutoff(_matrices.Matrices.of(x), rtol)
    return Output(rank, open=is_open, customary=near, is_index=True)


@_matrices.on_matrices(
    _TRUNCATED,
    aliases=["linalg_pinv", "pinverse"],
    examples=[
        Example([[3.0, 4.0]], gives=[[0.12], [0.16]]),
        Example([[1.0, 2.0], [2.0, 4.0]], gives=[[0.04, 0.08], [0.08, 0.16]], of="float64"),
    ],
    open_points=_AT_CUTOFF,
)
def pinv(x: Value, *, rtol: float | None = None) -> Output:
    """The Moore-Penrose inverse, with the singular values up to rtol times the largest taken as
    zero. By default rtol is max(M, N) eps."""
    matrices = _matrices.Matrices.of(x)
    values, ranks, is_open, near = _rank_at_cutoff(matrices, rtol)
    inverse = matrices.x.data.swapaxes(-1, -2).copy()
    condition, size = np.zeros((2, *ranks.shape, 1, 1))
    for index in np.ndindex(ranks.shape):
        s, rank = values[index], int(ranks[index])
        inverse[index] = spectra.truncated_inverse(matrices.x.data[index], s, rank)
        if rank:  # Wedin: it moves by 2 |E| / gap of its norm, where the gap is at the cutoff
            gap = s[rank - 1] - (s[rank] if rank < len(s) else 0)
            condition[index], size[index] = float(2 * s[0] / gap), float(1 / s[rank - 1])
    output = matrices.conditioned(Value(inverse, is_complex=x.is_complex), condition, size)
    is_open, near = is_open[..., None, None], near[..., None, None]
    return replace(output, open=is_open | output.open, customary=near)


_ORDERS = ("nuc", 1, -1, 2, -2, inf, -inf)


@operator(
    NORMWISE,
    [
        Sample((5, 3)),
        *(Sample((2, 3, 4), ord=order, keepdims=order in (1, 2)) for order in _ORDERS),
        Sample((0, 3)).edge("no rows"),
        Sample((0, 3, 3), ord=2).edge("empty batch"),
        Sample(Input((2, 4099), fill=1)).edge("long rows"),
        Sample((5, 3), ord=3).invalid("an order that matrices lack"),
        Sample((3,)).invalid("a vector"),
    ],
    dtypes=INEXACT,
    aliases=["linalg_matrix_norm"],
    open_points="Norms from singular values of a matrix that is not finite. Infinity beside NaN. "
    "The least of nothing.",
    examples=[
        Example([[3.0, 0.0], [0.0, -4.0]], gives=5.0),
        Example([[3.0, 0.0], [0.0, -4.0]], ord="nuc", gives=7.0),
        Example(TWO_BY_TWO, ord=1, gives=6.0),
        Example(TWO_BY_TWO, ord=-inf, gives=3.0),
    ],
)
def matrix_norm(
    x: Value,
    *,
    keepdims: bool = False,
    ord: float | Literal["fro", "nuc", "inf", "-inf"] = "fro",
) -> Output:
    """The root of the sum of squares (fro), the sum of the singular values (nuc), or the largest
    column sum (1), row sum (inf) or singular value (2); the least for a negative order."""
    matrices = _matrices.Matrices.of(x)
    order = ord if ord in ("fro", "nuc") else float(ord)
    require(order in ("fro", *_ORDERS), f"{ord} is not the order of a matrix norm")
    is_open = np.zeros(x.shape[:-2], bool)
    if order == "fro":
        terms = m.sqrt(m.square(abs(x)).sum((-2, -1)))[..., None]
    elif order in ("nuc", 2, -2):
        terms = matrices.spectral(spectra.singular_values(matrices.x.data))
        is_open = matrices.unusable[..., 0, 0]
    else:
        terms = abs(x).sum(-2 if order in (1, -1) else -1)
    if isinstance(order, str) or not terms.shape[-1]:
        norm = terms.sum(-1)
        is_open = is_open | (not isinstance(order, str) and order < 0)
    else:
        norm = (m.amax(terms, -1) if order > 0 else -m.amax(-terms, -1))[..., 0]
    mixed = m.isinf(x).any((-2, -1)) & m.isnan(x).any((-2, -1))
    kept = (..., None, None) if keepdims else (...,)
    return Output(norm[kept], open=np.asarray(is_open)[kept], customary=np.asarray(mixed)[kept])
