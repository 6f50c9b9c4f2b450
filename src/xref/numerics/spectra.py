"""Eigenvalues and singular values of stacks of finite matrices.

LAPACK serves for float64 arrays, which stand for narrower dtypes. MPFR numbers owe it nothing.
"""

from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np

from xref.base.arrays import Array
from xref.numerics import arrays
from xref.numerics.elimination import adjoint, solve


def _for_each_matrix(function: Callable[[Array], Any], x: Array, length: int) -> Array:
    result = np.empty((*x.shape[:-2], length), object)
    for index in np.ndindex(x.shape[:-2]) if length else ():
        result[index] = function(x[index])
    return result


def hermitian_eigenvalues(x: Array) -> Array:
    """In ascending order."""
    if x.dtype != object:
        return np.linalg.eigvalsh(x)
    return _for_each_matrix(lambda a: _qr_iteration(*_tridiagonal(a)), x, x.shape[-1])


def singular_values(x: Array) -> Array:
    """In descending order. Squaring costs half of MPFR's bits, which leaves enough."""
    if x.dtype != object:
        return np.asarray(np.linalg.svd(x, compute_uv=False))
    gram = x @ adjoint(x) if x.shape[-2] <= x.shape[-1] else adjoint(x) @ x
    squares = hermitian_eigenvalues(gram)[..., ::-1]
    return arrays.each(lambda square: gmpy2.sqrt(max(square, 0)), squares)


def truncated_inverse(x: Array, values: Array, rank: int) -> Array:
    """The pseudo-inverse of one matrix, less all but the first `rank` of its singular `values`."""
    if rank == 0:
        return adjoint(x - x)
    if x.dtype != object:
        u, s, vh = np.linalg.svd(x, full_matrices=False)
        return np.asarray((adjoint(vh[:rank]) / s[:rank]) @ adjoint(u[:, :rank]))
    if len(x) < x.shape[1]:
        return adjoint(truncated_inverse(adjoint(x), values, rank))
    gram = adjoint(x) @ x
    if rank == len(values):
        return solve(gram, adjoint(x))
    # G / (G + t) has eigenvalues above 1/2 where G has them above t, and 3P^2 - 2P^3 drives
    # each to the nearer of 0 and 1: that leaves the projector on the directions that are kept.
    identity, least = arrays.to_mpfr(np.eye(len(gram))), values[rank - 1]
    projector = solve(gram + identity * (least * max(values[rank], least / 2**20)), gram)
    for _ in range(100):
        square = projector @ projector
        if np.abs(square - projector).max() < 2.0**-100:
            break
        projector = 3 * square - 2 * (square @ projector)
    return solve(gram + (identity - projector) * least**2, projector @ adjoint(x))


def _tridiagonal(x: Array) -> tuple[list[Any], list[Any]]:
    """The diagonal and the magnitudes beside it, after Householder's reflections."""
    diagonal, beside = [x[0, 0].real], []
    while len(x) > 1:
        v, x = x[1:, 0].copy(), x[1:, 1:]
        head, length = abs(v[0]), gmpy2.sqrt((np.abs(v) ** 2).sum())
        if (v[1:] != 0).any():
            v[0] += length * (v[0] / head if head else 1)
            weight = 1 / (length * (length + head))
            image = (x @ v) * weight
            change = np.outer(v, np.conj(image - v * (np.conj(v) @ image * weight / 2)))
            x = x - change - adjoint(change)
        diagonal.append(x[0, 0].real)
        beside.append(length)
    return diagonal, beside


def _qr_iteration(d: list[Any], e: list[Any]) -> list[Any]:
    """The eigenvalues of a symmetric tridiagonal matrix, by implicit QR with Wilkinson's shift."""
    negligible = max(map(abs, d + e)) * gmpy2.exp2(4 - gmpy2.get_context().precision)
    last = len(e)
    while last:
        first = last
        while first and abs(e[first - 1]) > negligible:
            first -= 1
        if first == last:
            last -= 1
            continue
        half, corner = (d[last - 1] - d[last]) / 2, e[last - 1]
        shift = d[last] - corner**2 / (half + gmpy2.copy_sign(gmpy2.hypot(half, corner), half))
        lead, bulge = d[first] - shift, e[first]
        for k in range(first, last):
            radius = gmpy2.hypot(lead, bulge)
            cosine, sine = lead / radius, bulge / radius
            if k > first:
                e[k - 1] = radius
            mixed = (d[k + 1] - d[k]) * sine + 2 * cosine * e[k]
            d[k], d[k + 1], e[k] = (
                d[k] + sine * mixed,
                d[k + 1] - sine * mixed,
                cosine * mixed - e[k],
            )
            if k + 1 < last:
                lead, bulge, e[k + 1] = e[k], sine * e[k + 1], cosine * e[k + 1]
    return sorted(d)
