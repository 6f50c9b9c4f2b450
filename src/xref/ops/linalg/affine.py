"""Products with something added: dense layers, and the BLAS form beta x + alpha A B."""

from functools import partial
from math import inf, nan, prod

from xref.base.dtypes import INEXACT, NUMBERS
from xref.ops.common.samples import MANY_ONES, TWO_BY_TWO
from xref.ops.common.scalars import scaled_by
from xref.ops.common.tilings import of_linear, of_scaled_sum
from xref.ops.linalg import _products
from xref.spec import Example, Input, Output, Sample, Value, backward, m, operator
from xref.spec.accuracy import ACCUMULATED
from xref.spec.checks import broadcast, require
from xref.spec.sample import Shape

FAMILY = "affine"
_blas = partial(
    operator,
    ACCUMULATED,
    dtypes=NUMBERS,
    open_points=f"Whether an alpha of 0 hides a non-finite product. {_products.COMPLEX_LIMITS}",
)


def _with_addend(product: Value, addend: Value | None, terms: int, name: str) -> Value:
    if addend is None:
        return product
    fits = broadcast(addend.shape, product.shape) == product.shape
    require(fits, f"{name} must broadcast to the product's shape, {list(product.shape)}")
    return product + m.as_term(addend, terms + 1)


def _scaled_sum(x: Value, product: Value, terms: int, beta: float, alpha: float) -> Output:
    addend = scaled_by("beta", beta, x) if beta else m.zeros(x.shape)
    total = _with_addend(scaled_by("alpha", alpha, product), addend, terms, "x")
    if alpha == 0 and not m.is_integer():  # BLAS then does not read the matrices
        return Output(total, customary=~m.isfinite(total))
    return _products.product_output(total)


def _scaled_samples(x: Shape, a: Shape, b: Shape, *more: Sample) -> list[Sample]:
    return [
        Sample(x, a, b),
        Sample(x, a, b, beta=2, alpha=3),
        Sample(x[-1:], a, b, beta=-0.7, alpha=0.3).only(INEXACT),
        Sample((), a, b).edge("a scalar to add"),
        Sample(Input(x, fill=nan), a, b, beta=0).edge("NaN under a beta of 0").only(INEXACT),
        Sample(x, a, b, alpha=0).edge("an alpha of 0"),
        *more,
        Sample((3, *x), a, b).invalid("x larger than the product"),
    ]


@_blas(
    _scaled_samples(
        (5, 7),
        (5, 19),
        (19, 7),
        Sample((3, 2), (3, 0), (0, 2), beta=2).edge("empty inner axis"),
        Sample((3,), Input((2, 4099), fill=1), Input((4099, 3), fill=1)).edge("long inner axis"),
        Sample((5, 7), (5, 19), (18, 7)).invalid("inner sizes that differ"),
    ),
    examples=[
        Example([1.0], TWO_BY_TWO, [[5.0], [6.0]], beta=3, alpha=2, gives=[[37.0], [81.0]]),
        Example([inf], [[2.0]], [[3.0]], beta=0, gives=[[6.0]]),
    ],
    tiling=of_scaled_sum,
    long=lambda n, data: Sample((8,), data(4, n), (n, 8)),
)
def addmm(
    x: Value, mat1: Value, mat2: Value, *, beta: int | float = 1, alpha: int | float = 1
) -> Output:
    """beta x + alpha mat1 mat2. With a beta of 0, x is not read."""
    _products.require_ranks(mat1=(mat1, 2), mat2=(mat2, 2))
    return _scaled_sum(x, _products.inner_product(mat1, mat2), mat1.shape[1], beta, alpha)


@_blas(
    _scaled_samples(
        (5,),
        (5, 19),
        (19,),
        Sample((3,), (3, 0), (0,), beta=2).edge("empty inner axis"),
        Sample((2,), Input((2, 4099), fill=1), MANY_ONES).edge("long inner axis"),
    ),
    examples=[Example([1.0, 2.0], TWO_BY_TWO, [5.0, 6.0], alpha=2, gives=[35.0, 80.0])],
    tiling=of_scaled_sum,
    long=lambda n, data: Sample((16,), data(16, n), (n,)),
)
def addmv(
    x: Value, mat: Value, vec: Value, *, beta: int | float = 1, alpha: int | float = 1
) -> Output:
    """beta x + alpha mat vec. With a beta of 0, x is not read."""
    _products.require_ranks(mat=(mat, 2), vec=(vec, 1))
    return _scaled_sum(x, _products.inner_product(mat, vec[:, None])[:, 0], vec.size, beta, alpha)


@_blas(
    _scaled_samples((5, 19), (5,), (19,), Sample((3,), (0,), (3,)).edge("empty")),
    examples=[Example([1.0], [1.0, 2.0], [3.0], beta=2, gives=[[5.0], [8.0]])],
)
def addr(
    x: Value, vec1: Value, vec2: Value, *, beta: int | float = 1, alpha: int | float = 1
) -> Output:
    """beta x + alpha times the outer product of two vectors. With a beta of 0, x is not read."""
    _products.require_ranks(vec1=(vec1, 1), vec2=(vec2, 1))
    return _scaled_sum(x, vec1[:, None] * vec2, 1, beta, alpha)


@_blas(
    _scaled_samples(
        (2, 5, 7),
        (2, 5, 19),
        (2, 19, 7),
        Sample((2,), (2, 3, 0), (2, 0, 2), beta=2).edge("empty inner axis"),
        Sample((7,), (2, 5, 19), (1, 19, 7)).invalid("batches that differ"),
    ),
    examples=[Example([1.0], [[[1.0, 2.0]]], [[[3.0], [4.0]]], alpha=2, gives=[[[23.0]]])],
    tiling=of_scaled_sum,
    long=lambda n, data: Sample((4,), data(2, 4, n), (2, n, 4)),
)
def baddbmm(
    x: Value, batch1: Value, batch2: Value, *, beta: int | float = 1, alpha: int | float = 1
) -> Output:
    """beta x + alpha times the products of two batches of matrices. With a beta of 0, x is not
    read."""
    products = _products.batched_product(batch1=batch1, batch2=batch2)
    return _scaled_sum(x, products, batch1.shape[2], beta, alpha)


@_blas(
    _scaled_samples(
        (5, 7),
        (2, 5, 19),
        (2, 19, 7),
        Sample((3,), (0, 3, 2), (0, 2, 3), beta=2).edge("empty batch"),
        Sample((), *[Input((4099, 1, 1), fill=1)] * 2).edge("long batch"),
    ),
    examples=[Example([1.0], [[[2.0]], [[3.0]]], [[[4.0]], [[5.0]]], gives=[[24.0]])],
    long=lambda n, data: Sample((4,), data(2, 4, n), (2, n, 4)),
)
def addbmm(
    x: Value, batch1: Value, batch2: Value, *, beta: int | float = 1, alpha: int | float = 1
) -> Output:
    """beta x + alpha times the sum of the products of two batches of matrices. With a beta of 0, x
    is not read."""
    products = _products.batched_product(batch1=batch1, batch2=batch2)
    terms = batch1.shape[0] * batch1.shape[2]
    return _scaled_sum(x, products.sum(0), terms, beta, alpha)


@operator(
    ACCUMULATED,
    [
        Sample((5, 19), (7, 19), (7,)),
        Sample((2, 5, 19), (7, 19), (7,)),
        Sample((5, 19), (7, 19)),
        Sample((19,), (7, 19), (7,)),
        Sample((5, 19), (19,)).edge("a vector of weights"),
        Sample((3, 0), (2, 0), (2,)).edge("no features"),
        Sample((0, 3), (2, 3), (2,)).edge("empty batch"),
        Sample(Input((2, 4099), fill=1), Input((3, 4099), fill=1), (3,)).edge("many features"),
        Sample((5, 19), (19, 7)).invalid("a weight that is not transposed"),
        Sample((5, 19), (7, 19), (5,)).invalid("a bias of another size"),
    ],
    dtypes=NUMBERS,
    aliases=["dense", "fully_connected"],
    open_points=_products.COMPLEX_LIMITS,
    examples=[Example([5.0, 6.0], TWO_BY_TWO, [1.0, -1.0], gives=[18.0, 38.0])],
    tiling=of_linear,
    long=lambda n, data: Sample(data(4, n), (8, n), (8,)),
)
def linear(x: Value, weight: Value, bias: Value | None = None) -> Output:
    """x times the transpose of weight, plus bias. weight is (outputs, inputs), or one such row."""
    require(x.ndim and weight.ndim in (1, 2), "x needs an axis, and weight one or two")
    columns = weight[:, None] if weight.ndim == 1 else weight.swapaxes(0, 1)
    product = _products.inner_product(_as_matrix(x), columns).reshape(
        *x.shape[:-1], *weight.shape[:-1]
    )
    return _products.product_output(_with_addend(product, bias, x.shape[-1], "bias"))


def _as_matrix(x: Value) -> Value:
    return x.reshape(prod(x.shape[:-1]), x.shape[-1])


@operator(
    ACCUMULATED,
    [
        Sample((5, 3), (5, 4), (2, 3, 4), (2,)),
        Sample((2, 5, 3), (2, 5, 4), (2, 3, 4)),
        Sample((0, 3), (0, 4), (2, 3, 4), (2,)).edge("empty batch"),
        Sample((5, 3), (5, 3), (2, 3, 4)).invalid("a weight of another size"),
    ],
    open_points="Infinite operands, where the order of the two products decides.",
    examples=[Example([1.0, 2.0], [3.0, 4.0], [TWO_BY_TWO], [1.0], gives=[62.0])],
    long=lambda n, data: Sample(data(4, n), (4, 2), (4, n, 2)),
)
def bilinear(x1: Value, x2: Value, weight: Value, bias: Value | None = None) -> Output:
    """x1^T weight[k] x2 + bias[k] for each output k, over the last axes of x1 and x2."""
    require(x1.ndim and x2.ndim and x1.shape[:-1] == x2.shape[:-1], "x1 and x2 differ in batch")
    sizes = x1.shape[-1], x2.shape[-1]
    require(weight.shape[1:] == sizes, f"weight must be (outputs, {sizes[0]}, {sizes[1]})")
    require(bias is None or bias.shape == weight.shape[:1], "bias needs one element per output")
    terms = sizes[0] * sizes[1]
    pairs = (x1[..., :, None] * x2[..., None, :]).reshape(*x1.shape[:-1], terms)
    product = m.matmul(_as_matrix(pairs), weight.reshape(weight.shape[0], terms).swapaxes(0, 1))
    total = _with_addend(product.reshape(*x1.shape[:-1], weight.shape[0]), bias, terms, "bias")
    infinite = any(m.isinf(operand).any() for operand in (x1, x2, weight))
    return Output(total, customary=infinite and ~m.isfinite(total))


GRADIENTS = [backward(op) for op in (addmm, addmv, baddbmm, linear)]
