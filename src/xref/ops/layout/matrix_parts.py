"""Diagonals, triangles and bands of matrices."""

from collections.abc import Sequence
from functools import partial
from math import inf, nan

import numpy as np

from xref.ops.common.copying import backward_of_linear, filled_in, flat, moving, result_shape
from xref.ops.common.samples import BOX, EMPTY, MATRIX, RANK_9, TWO_BY_THREE
from xref.spec import Array, Example, Output, Sample, Value, axes_of, m, require
from xref.spec.tiling import by_matrices

FAMILY = "matrix_parts"


def _offsets(x: Value) -> Array:
    """For each place in a matrix of x, the diagonal that it lies on: its column less its row."""
    require(x.ndim >= 2, "x must have at least two axes")
    return np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]


def _diagonal(x: Value, offset: int) -> Value:
    return x[(..., *np.nonzero(_offsets(x) == offset))]


def _embedded(x: Value, offset: int, axes: Sequence[int] = (-2, -1)) -> Output:
    require(x.ndim >= 1, "x must have at least one axis")
    plane, size = axes_of(axes, x.ndim + 1), x.shape[-1] + abs(offset)
    shape = result_shape([*x.shape[:-1], size, size])

    def arrange(array: Array) -> Array:
        matrices, steps = np.zeros(shape, int), np.arange(x.shape[-1])
        matrices[..., steps + max(-offset, 0), steps + max(offset, 0)] = array
        return np.moveaxis(matrices, (-2, -1), plane)

    return filled_in(arrange, x)


@moving(
    [
        Sample(BOX),
        Sample(MATRIX, offset=3),
        Sample(MATRIX, offset=-2),
        Sample(BOX, offset=1, axis1=2, axis2=0),
        Sample(MATRIX, offset=9).edge("outside the matrix"),
        Sample(EMPTY).edge("empty"),
        Sample(RANK_9).edge("rank 9"),
        Sample((5,)).invalid("a vector"),
    ],
    aliases=["matrix_diag_part"],
    examples=[
        Example(TWO_BY_THREE, offset=1, gives=[2.0, 6.0]),
        Example(TWO_BY_THREE, offset=-1, gives=[4.0]),
    ],
)
def diagonal(x: Value, *, offset: int = 0, axis1: int = -2, axis2: int = -1) -> Value:
    """The elements whose index on axis2 is that on axis1 plus offset, along a new last axis."""
    return _diagonal(x.moveaxis(axes_of([axis1, axis2], x.ndim), (-2, -1)), offset)


_TRIANGLES = [
    Sample(BOX),
    Sample(MATRIX, k=2),
    Sample(MATRIX, k=-1),
    Sample(MATRIX, k=9).edge("above the matrix"),
    Sample(MATRIX, k=-9).edge("below the matrix"),
    Sample(EMPTY).edge("empty"),
    Sample(RANK_9).edge("rank 9"),
    Sample((5,)).invalid("a vector"),
]
_triangle = partial(moving, _TRIANGLES, tiling=by_matrices)


@_triangle(examples=[Example([[1.0, nan], [-0.0, 4.0]], gives=[[1.0, 0.0], [-0.0, 4.0]])])
def tril(x: Value, *, k: int = 0) -> Value:
    """Each matrix with zeros above diagonal k, which lies above the main one if k is positive."""
    return m.where(_offsets(x) <= k, x, 0)


@_triangle(examples=[Example([[1.0, 2.0], [-inf, 4.0]], k=1, gives=[[0, 2], [0, 0]])])
def triu(x: Value, *, k: int = 0) -> Value:
    """Each matrix with zeros below diagonal k, which lies above the main one if k is positive."""
    return m.where(_offsets(x) >= k, x, 0)


@moving(
    [
        Sample(BOX, num_lower=1, num_upper=2),
        Sample(MATRIX, num_lower=-1, num_upper=0),
        Sample(MATRIX, num_lower=0, num_upper=-1),
        Sample(EMPTY, num_lower=0, num_upper=0).edge("empty"),
        Sample((5,), num_lower=0, num_upper=0).invalid("a vector"),
    ],
    aliases=["band_part"],
    examples=[Example(TWO_BY_THREE, num_lower=0, num_upper=1, gives=[[1, 2, 0], [0, 5, 6]])],
    tiling=by_matrices,
)
def matrix_band_part(x: Value, *, num_lower: int, num_upper: int) -> Value:
    """Each matrix with zeros beyond so many diagonals below and above. A negative count is all."""
    offsets = _offsets(x)
    band = ((num_lower < 0) | (-offsets <= num_lower)) & ((num_upper < 0) | (offsets <= num_upper))
    return m.where(band, x, 0)


@moving(
    [
        Sample((5,)),
        Sample((5,), offset=-2),
        Sample(MATRIX, offset=1),
        Sample((0,), offset=2).edge("empty"),
        Sample(BOX).invalid("three axes"),
    ],
    aliases=["diag_v2"],
    examples=[
        Example([7.0], offset=1, gives=[[0, 7], [0, 0]]),
        Example(TWO_BY_THREE, gives=[1.0, 5.0]),
    ],
)
def diag(x: Value, *, offset: int = 0) -> Value | Output:
    """The square matrix with a vector on this diagonal, or this diagonal of a matrix."""
    require(x.ndim in (1, 2), "x must be a vector or a matrix")
    return _embedded(x, offset) if x.ndim == 1 else _diagonal(x, offset)


@moving(
    [
        Sample((2, 3)),
        Sample((5,), offset=-2),
        Sample((), offset=1).edge("scalar"),
        Sample(EMPTY).edge("empty"),
    ],
    examples=[Example([[1.0], [2.0]], gives=[[1.0, 0.0], [0.0, 2.0]])],
)
def diagflat(x: Value, *, offset: int = 0) -> Output:
    """The square matrix with the flattened x on this diagonal and zeros elsewhere."""
    return _embedded(flat(x), offset)


@moving(
    [
        Sample((2, 3)),
        Sample((5,), offset=-2),
        Sample((2, 3), offset=1, axis1=2, axis2=0),
        Sample((2, 0), offset=1).edge("empty"),
        Sample((2, 3), axis1=1, axis2=1).invalid("an axis twice"),
    ],
    aliases=["matrix_diag"],
    examples=[Example([[1.0], [2.0]], offset=-1, gives=[[[0, 0], [1, 0]], [[0, 0], [2, 0]]])],
)
def diag_embed(x: Value, *, offset: int = 0, axis1: int = -2, axis2: int = -1) -> Output:
    """Square matrices on axis1 and axis2 that hold the last axis of x on this diagonal."""
    return _embedded(x, offset, [axis1, axis2])


@moving(
    [Sample((2, 3)), Sample((5,)), Sample((2, 0)).edge("empty"), Sample(()).invalid("a scalar")],
    examples=[Example([[1.0, 2.0]], gives=[[[[1.0, 0.0]], [[0.0, 2.0]]]])],
)
def tensor_diag(x: Value) -> Output:
    """The tensor of twice the rank that holds x[i] at [i, i], for every index i, among zeros."""
    require(x.ndim >= 1, "x must have at least one axis")
    shape = result_shape(x.shape * 2)
    return filled_in(lambda array: np.diagflat(array).reshape(shape), x)


@moving(
    [
        Sample((2, 3, 2, 3)),
        Sample((5, 5)),
        Sample((2, 0, 2, 0)).edge("empty"),
        Sample(MATRIX).invalid("halves of the shape that differ"),
    ],
    aliases=["diag_part"],
    examples=[Example([[[[1.0, 2.0]], [[3.0, 4.0]]]], gives=[[1.0, 4.0]])],
)
def tensor_diag_part(x: Value) -> Value:
    """x[i, i] for every index i into the first half of the axes."""
    half = x.shape[: x.ndim // 2]
    require(half and half * 2 == x.shape, "the shape must be some sizes and then the same again")
    return x[np.indices(half, sparse=True) * 2]


@moving(
    [
        Sample(BOX, (3, 4)),
        Sample(MATRIX, (4,), k=3),
        Sample(MATRIX, (3,), k=-2),
        Sample(EMPTY, (3, 0)).edge("empty"),
        Sample(MATRIX, (7,)).invalid("a diagonal of another length"),
    ],
    aliases=["set_diag", "diagonal_scatter"],
    examples=[Example(TWO_BY_THREE, [8.0, 9.0], k=1, gives=[[1.0, 8.0, 3.0], [4.0, 5.0, 9.0]])],
)
def matrix_set_diag(x: Value, diagonal: Value, *, k: int = 0) -> Value:
    """Each matrix of x with diagonal k replaced."""
    rows, columns = np.nonzero(_offsets(x) == k)
    wanted = (*x.shape[:-2], len(rows))
    require(diagonal.shape == wanted, f"diagonal must have shape {list(wanted)}")

    def replaced(matrices: Array, new: Array) -> Array:
        result = matrices.astype(np.result_type(matrices, new))
        result[..., rows, columns] = new
        return result

    return m.move(replaced, x, diagonal)


GRADIENTS = [backward_of_linear(op) for op in (diagonal, tril, triu)]
