"""Gaussian elimination on stacks of finite matrices, of float64 or of MPFR numbers alike."""

import math

import gmpy2
import numpy as np

from xref.base.arrays import Array
from xref.numerics import arrays


def adjoint(x: Array) -> Array:
    return np.asarray(np.conj(x).swapaxes(-1, -2))


def _eliminated(x: Array) -> tuple[Array, Array]:
    """L and U in one array, with partial pivoting and one batch axis; and the swaps' signs."""
    work = x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:]).copy()
    each, signs = np.arange(len(work)), np.ones(len(work), int)
    for k in range(work.shape[1]):
        best = k + np.argmax(np.abs(work[:, k:, k]), axis=1)
        work[each, k], work[each, best] = work[each, best], work[each, k]
        signs[best != k] *= -1
        pivot = work[:, k, k, None]
        work[:, k + 1 :, k] /= np.where(pivot == 0, 1, pivot)
        work[:, k + 1 :, k + 1 :] -= work[:, k + 1 :, k, None] * work[:, None, k, k + 1 :]
    return work, signs


def solve(a: Array, b: Array) -> Array:
    """x with a x = b, for stacks of one shape. It is not finite where a pivot is zero."""
    size = a.shape[-1]
    work = _eliminated(np.concatenate([a, b], axis=-1))[0]
    x = work[:, :, size:]
    for k in reversed(range(size)):
        x[:, k] /= work[:, k, k, None]
        x[:, :k] -= work[:, :k, k, None] * x[:, None, k]
    return x.reshape(b.shape)


def determinant(x: Array) -> Array:
    """The determinants, always as MPFR numbers: they soon leave the range of float64."""
    work, signs = _eliminated(x)
    pivots, sizes = np.diagonal(work, 0, 1, 2), np.abs(work)
    # A pivot that is only the rounding of the terms that cancelled in it is zero.
    terms = (np.tril(sizes, -1) * sizes.swapaxes(1, 2)).sum(-1)
    noise = gmpy2.exp2(16 - gmpy2.get_context().precision) if x.dtype == object else 2.0**-50
    pivots = np.where(np.abs(pivots) <= terms * noise, 0, pivots)
    precise = pivots if x.dtype == object else arrays.to_mpfr(pivots)
    return np.asarray(precise.prod(-1) * arrays.to_mpfr(signs)).reshape(x.shape[:-2])


def cholesky(x: Array) -> Array:
    """The lower factors of Hermitian matrices, with NaN from the first negative pivot on."""
    factor = x - x
    for k in range(x.shape[-1]):
        known = factor[..., k:, :k] @ np.conj(factor[..., k, :k, None])
        column = x[..., k:, k] - known[..., 0]
        pivot = arrays.real(column[..., :1])
        root = arrays.each(gmpy2.sqrt, pivot) if x.dtype == object else np.sqrt(pivot)
        factor[..., k:, k] = np.concatenate([root, column[..., 1:] / root], axis=-1)
    return factor
