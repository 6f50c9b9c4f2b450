"""Products of matrices and vectors."""

from xref.spec import (
    NUMBERS,
    Example,
    Input,
    Output,
    Sample,
    Value,
    broadcast,
    m,
    operator,
    require,
)
from xref.spec.accuracy import ACCUMULATED


@operator(
    ACCUMULATED,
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
    dtypes=NUMBERS,
    promotes=True,
    aliases=["mat_mul", "batch_mat_mul", "mat_mul_v3", "batch_mat_mul_v3"],
    open_points="Complex products that involve an infinity or a NaN.",
    examples=[Example([[1.0, 2.0], [3.0, 4.0]], [5.0, 6.0], gives=[17.0, 39.0])],
)
def matmul(x: Value, y: Value) -> Output:
    """The matrix product. A vector is a row on the left and a column on the right; the axes before
    the last two broadcast."""
    require(x.ndim and y.ndim, "a scalar has no matrix product")
    left, right = x[None] if x.ndim == 1 else x, y[:, None] if y.ndim == 1 else y
    inner = left.shape[-1], right.shape[-2]
    require(inner[0] == inner[1], f"the inner sizes {inner[0]} and {inner[1]} differ")
    batch = broadcast(left.shape[:-2], right.shape[:-2])
    product = m.matmul(left, right).reshape(*batch, *x.shape[-2:-1], *y.shape[-1:] * (y.ndim > 1))
    return Output(product, limit=product.is_complex and ~m.isfinite(product))
