"""Products of matrices and vectors."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from xref.base.dtypes import INEXACT, NUMBERS
from xref.ops.common.reducing import INTEGER_TOTALS, widened_integer
from xref.ops.common.samples import MANY_ONES, TWO_BY_TWO
from xref.ops.common.tilings import of_product
from xref.ops.linalg import _products
from xref.spec import Example, Input, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import ACCUMULATED, PROPAGATED, ROUNDED
from xref.spec.answer import Latitude
from xref.spec.checks import axes_of, axis_of, broadcast, require
from xref.spec.tiling import Tiling, along_axis

FAMILY = "products"
_product = partial(operator, dtypes=NUMBERS, open_points=_products.COMPLEX_LIMITS)
_standard_sum = partial(_product, ACCUMULATED, promotes=True)
_matrix_product = partial(_product, ACCUMULATED, tiling=of_product)
_VECTORS = [
    Sample((19,), (19,)),
    Sample((259,), (259,)),
    Sample((0,), (0,)).edge("empty"),
    Sample(MANY_ONES, MANY_ONES).edge("long vectors"),
    Sample((19,), (18,)).invalid("lengths that differ"),
    Sample((5, 19), (19,)).invalid("a matrix"),
]


@_standard_sum(
    [
        Sample((5, 19), (19, 7)),
        Sample((2, 1, 5, 4), (3, 4, 2)),
        Sample((19,), (19, 7)),
        Sample((5, 19), (19,)),
        Sample((19,), (19,)),
        Sample((3, 0), (0, 2)).edge("empty inner axis"),
        Sample((0, 3), (3, 2)).edge("empty"),
        Sample((2, 1, 2, 1, 2, 1, 2, 2, 3), (1, 2, 1, 2, 1, 2, 1, 3, 2)).edge("rank 9"),
        Sample(Input((2, 4099), fill=1), Input((4099, 3), fill=1)).edge("long inner axis"),
        Sample((5, 19), (18, 7)).invalid("inner sizes that differ"),
        Sample((), (3,)).invalid("a scalar"),
    ],
    aliases=["mat_mul", "batch_mat_mul", "mat_mul_v3", "batch_mat_mul_v3"],
    examples=[
        Example(TWO_BY_TWO, [5.0, 6.0], gives=[17.0, 39.0]),
        Example([[True, True], [False, False]], [True, True], gives=[True, False], of="bool"),
    ],
    tiling=of_product,
    long=lambda n, data: Sample(data(4, n), (n, 8)),
)
def matmul(x: Value, y: Value) -> Output:
    """The matrix product. A vector is a row on the left and a column on the right; the axes before
    the last two broadcast."""
    require(x.ndim and y.ndim, "a scalar has no matrix product")
    left, right = x[None] if x.ndim == 1 else x, y[:, None] if y.ndim == 1 else y
    batch = broadcast(left.shape[:-2], right.shape[:-2])
    shape = (*batch, *x.shape[-2:-1], *y.shape[-1:] * (y.ndim > 1))
    return _products.product_output(_products.inner_product(left, right).reshape(*shape))


@_matrix_product(
    _VECTORS,
    examples=[Example([1.0, 2.0], [3.0, -4.0], gives=-5.0)],
    long=lambda n, data: Sample(data(n), (n,)),
)
def dot(x: Value, y: Value) -> Output:
    """The sum of the products of two vectors' elements, with neither conjugated."""
    _products.require_ranks(x=(x, 1), y=(y, 1))
    return _products.product_output(_products.inner_product(x[None], y[:, None]).reshape())


@_matrix_product(
    _VECTORS,
    examples=[Example([1j, 2], [1j, 3], gives=7, of="complex64")],
    long=lambda n, data: Sample(data(n), (n,)),
)
def vdot(x: Value, y: Value) -> Output:
    """The sum of conj(x) y over two vectors."""
    _products.require_ranks(x=(x, 1), y=(y, 1))
    return _products.product_output(_products.inner_product(x.conj()[None], y[:, None]).reshape())


@_matrix_product(
    [
        Sample((5, 19), (19,)),
        Sample((3, 0), (0,)).edge("empty inner axis"),
        Sample(Input((2, 4099), fill=1), MANY_ONES).edge("long inner axis"),
        Sample((5, 19), (18,)).invalid("inner sizes that differ"),
        Sample((5, 19), (19, 7)).invalid("two matrices"),
    ],
    aliases=["matvec"],
    examples=[Example(TWO_BY_TWO, [5.0, 6.0], gives=[17.0, 39.0])],
    long=lambda n, data: Sample(data(16, n), (n,)),
)
def mv(x: Value, vec: Value) -> Output:
    """A matrix times a vector."""
    _products.require_ranks(x=(x, 2), vec=(vec, 1))
    return _products.product_output(_products.inner_product(x, vec[:, None])[:, 0])


@_matrix_product(
    [
        Sample((5, 19), (19, 7)),
        Sample((3, 0), (0, 2)).edge("empty inner axis"),
        Sample((5, 19), (18, 7)).invalid("inner sizes that differ"),
        Sample((5, 19), (19,)).invalid("a vector"),
    ],
    examples=[Example(TWO_BY_TWO, [[5.0], [6.0]], gives=[[17.0], [39.0]])],
    long=lambda n, data: Sample(data(4, n), (n, 8)),
)
def mm(x: Value, y: Value) -> Output:
    """The product of two matrices."""
    _products.require_ranks(x=(x, 2), y=(y, 2))
    return _products.product_output(_products.inner_product(x, y))


@_matrix_product(
    [
        Sample((2, 5, 19), (2, 19, 7)),
        Sample((2, 3, 0), (2, 0, 2)).edge("empty inner axis"),
        Sample((0, 3, 2), (0, 2, 3)).edge("empty batch"),
        Sample(Input((2, 1, 4099), fill=1), Input((2, 4099, 2), fill=1)).edge("long inner axis"),
        Sample((2, 5, 19), (1, 19, 7)).invalid("batches that differ"),
        Sample((5, 19), (19, 7)).invalid("no batch"),
    ],
    examples=[Example([[[1.0, 2.0]]], [[[3.0], [4.0]]], gives=[[[11.0]]])],
    long=lambda n, data: Sample(data(2, 4, n), (2, n, 4)),
)
def bmm(x: Value, y: Value) -> Output:
    """The products of two batches of matrices, which do not broadcast."""
    return _products.product_output(_products.batched_product(x=x, y=y))


@_product(
    ROUNDED,
    [
        Sample((5,), (19,)),
        Sample((0,), (3,)).edge("empty"),
        Sample((5, 19), (19,)).invalid("a matrix"),
    ],
    aliases=["ger", "linalg_outer"],
    examples=[Example([1.0, 2.0], [3.0, 4.0], gives=[[3.0, 4.0], [6.0, 8.0]])],
    tiling=lambda x, y: Tiling([["row"], ["column"]], [["row", "column"]], x.size * y.size),
    promotes=True,
)
def outer(x: Value, y: Value) -> Output:
    """The matrix of the products x[i] y[j]."""
    _products.require_ranks(x=(x, 1), y=(y, 1))
    return _products.product_output(x[:, None] * y)


@_product(
    ROUNDED,
    [
        Sample((2, 3), (4, 5)),
        Sample((5,), (2, 3, 4)),
        Sample((), (2, 3)).edge("scalar"),
        Sample((0, 3), (2, 3)).edge("empty"),
    ],
    examples=[Example([1.0, 2.0], [[3.0], [4.0]], gives=[[3.0, 6.0], [4.0, 8.0]])],
)
def kron(x: Value, y: Value) -> Output:
    """The Kronecker product: a block x[i] y for each element of x. The lower rank is padded with
    leading axes of size 1."""
    rank = max(x.ndim, y.ndim)
    outside, inside = ((1,) * (rank - t.ndim) + t.shape for t in (x, y))
    left = x.reshape(*(n for size in outside for n in (size, 1)))
    right = y.reshape(*(n for size in inside for n in (1, size)))
    shape = (a * b for a, b in zip(outside, inside, strict=True))
    return _products.product_output((left * right).reshape(*shape))


def _vectors_along(x: Value, y: Value, axis: int) -> tuple[Value, Value]:
    """Both operands with that axis last. It is the one axis that does not broadcast."""
    require(axis < 0 or x.ndim == y.ndim, "axis must be negative where the ranks differ")
    left, right = (t.moveaxis(axis_of(axis, t.ndim), -1) for t in (x, y))
    require(left.shape[-1] == right.shape[-1], "the vectors differ in length")
    broadcast(x.shape, y.shape)
    return left, right


@_standard_sum(
    [
        Sample((5, 19), (5, 19)),
        Sample((5, 19), (19,)),
        Sample((5, 19), (5, 19), axis=-2),
        Sample((3, 0), (0,)).edge("empty vectors"),
        Sample((2, 1, 2, 1, 2, 1, 2, 1, 3), (1, 2, 1, 2, 1, 2, 1, 2, 3)).edge("rank 9"),
        Sample(Input((2, 4099), fill=1), MANY_ONES).edge("long vectors"),
        Sample((5, 19), (5, 1)).invalid("vectors of different lengths"),
    ],
    aliases=["linalg_vecdot"],
    examples=[
        Example(TWO_BY_TWO, [5.0, 6.0], gives=[17.0, 39.0]),
        Example([1j], [1j], gives=1, of="complex64"),
    ],
    tiling=partial(along_axis, keepdims=False),
    long=lambda n, data: Sample(data(16, n), (n,)),
)
def vecdot(x: Value, y: Value, *, axis: int = -1) -> Output:
    """The sum of conj(x) y along an axis. The other axes broadcast."""
    left, right = _vectors_along(x, y, axis)
    return _products.product_output((left.conj() * right).sum(-1))


@_standard_sum(
    [
        Sample((5, 3), (5, 3)),
        Sample((5, 3), (1, 3)),
        Sample((3, 5), (3, 5), axis=-2),
        Sample((5, 3), (3,)).edge("ranks that differ"),
        Sample((0, 3), (0, 3)).edge("empty"),
        Sample((5, 4), (5, 4)).invalid("vectors of four elements"),
    ],
    aliases=["linalg_cross"],
    examples=[Example([1.0, 2.0, 3.0], [4.0, 5.0, 6.0], gives=[-3.0, 6.0, -3.0])],
    tiling=along_axis,
)
def cross(x: Value, y: Value, *, axis: int = -1) -> Output:
    """The cross product of the vectors of three elements along an axis. The others broadcast."""
    a, b = _vectors_along(x, y, axis)
    require(a.shape[-1] == 3, "the vectors must have three elements")
    ahead, behind = (..., [1, 2, 0]), (..., [2, 0, 1])
    return _products.product_output(
        (a[ahead] * b[behind] - a[behind] * b[ahead]).moveaxis(-1, axis)
    )


def _contracted(
    x: Value, y: Value, axes: int | list[list[int]]
) -> tuple[Sequence[int], Sequence[int]]:
    if isinstance(axes, int):
        require(0 <= axes <= min(x.ndim, y.ndim), f"cannot contract {axes} axes of these operands")
        axes = [list(range(-axes, 0)), list(range(axes))]
    require(len(axes) == 2, "axes must be a count or two lists")
    return axes_of(axes[0], x.ndim), axes_of(axes[1], y.ndim)


@_standard_sum(
    [
        Sample((2, 3, 4), (3, 4, 2)),
        Sample((5, 19), (19, 7), axes=1),
        Sample((2, 3), (4, 5), axes=0),
        Sample((2, 3, 4), (3, 4, 2), axes=[[0, -2], [2, 0]]),
        Sample((3, 0), (0, 2), axes=1).edge("empty inner axis"),
        Sample(MANY_ONES, MANY_ONES, axes=1).edge("long inner axis"),
        Sample((5, 19), (18, 7), axes=1).invalid("sizes that differ"),
        Sample((5, 19), (19, 7), axes=-1).invalid("a negative count of axes"),
    ],
    aliases=["linalg_tensordot"],
    examples=[
        Example(TWO_BY_TWO, TWO_BY_TWO, gives=30.0),
        Example(TWO_BY_TWO, [5.0, 6.0], axes=[[0], [0]], gives=[23.0, 34.0]),
    ],
    long=lambda n, data: Sample(data(4, n), (n, 8), axes=1),
)
def tensordot(x: Value, y: Value, *, axes: int | list[list[int]] = 2) -> Output:
    """The sum of products over pairs of axes: the last `axes` of x with the first of y, or those of
    two lists. The result has x's other axes, then y's."""
    of_x, of_y = _contracted(x, y, axes)
    sizes = [x.shape[n] for n in of_x]
    require(sizes == [y.shape[n] for n in of_y], "the contracted axes differ in size")
    count, inner = len(sizes), math.prod(sizes)
    left, right = x.moveaxis(of_x, range(-count, 0)), y.moveaxis(of_y, range(count))
    rows, columns = left.shape[: x.ndim - count], right.shape[count:]
    product = m.matmul(
        left.reshape(math.prod(rows), inner), right.reshape(inner, math.prod(columns))
    )
    return _products.product_output(product.reshape(*rows, *columns))


@_product(
    PROPAGATED,
    [
        Sample((2, 1, 4), (3, 4, 2)),
        Sample((5, 19), (1, 7), axes=1),
        Sample((2, 1, 4), (3, 4, 1), axes=[[0, -2], [2, 0]]),
        Sample((5, 19), (19, 7), axes=1),
        Sample((3, 1), (0, 2), axes=1).edge("empty inner axis"),
        Sample((5, 19), (18, 7), axes=1).invalid("sizes that differ"),
    ],
    dtypes=INEXACT,
    nonfinite=Latitude.CUSTOMARY,
    open_points="Where an infinity gives NaN, as an axis is broadcast or the other summed first.",
    examples=[Example(TWO_BY_TWO, [5.0], axes=1, gives=[15.0, 35.0])],
    long=lambda n, data: Sample(data(4, n), (1, 8), axes=1),
)
def broadcast_tensordot(x: Value, y: Value, *, axes: int | list[list[int]] = 2) -> Output:
    """tensordot as PyTorch and Paddle have it: a contracted axis of size 1 is broadcast."""
    of_x, of_y = _contracted(x, y, axes)
    require(len(of_x) == len(of_y), "the two lists of axes differ in length")
    for i, j in zip(of_x, of_y, strict=True):
        # Kernels sum the other axis first, and round that sum.
        if x.shape[i] == 1 and y.shape[j] != 1:
            y = y.sum(j, keepdims=True)
        elif y.shape[j] == 1 and x.shape[i] != 1:
            x = x.sum(i, keepdims=True)
    result: Output = tensordot.formula(x, y, axes=axes)
    return result


@operator(
    ACCUMULATED,
    [
        Sample((5, 5)),
        Sample((5, 19)),
        Sample((2, 3, 4), offset=1),
        Sample((5, 19), offset=-2),
        Sample((5, 5), offset=7).edge("an offset past the corner"),
        Sample((0, 3)).edge("empty"),
        Sample(Input((259, 259), fill=1)).edge("long diagonal"),
        Sample((19,)).invalid("a vector"),
    ],
    dtypes=NUMBERS,
    works_in=widened_integer,
    conventions=INTEGER_TOTALS,
    aliases=["linalg_trace"],
    examples=[Example(TWO_BY_TWO, gives=5.0), Example(TWO_BY_TWO, offset=-1, gives=3.0)],
)
def trace(x: Value, *, offset: int = 0) -> Value:
    """The sum of a diagonal of the last two axes, `offset` places above the main one."""
    require(x.ndim >= 2, "x must have at least two axes")
    offset = max(-x.shape[-2], min(offset, x.shape[-1]))
    return m.move(lambda array: np.diagonal(array, offset, -2, -1), x).sum(-1)


GRADIENTS = [
    *map(backward, (matmul, mm, bmm, mv, dot, vecdot, cross, tensordot)),
    backward(outer, accuracy=ACCUMULATED),
]
