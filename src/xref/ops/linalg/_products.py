"""What sums of products share."""

from xref.ops.common.outputs import nonfinite_complex
from xref.spec import Output, Value, m, require

COMPLEX_LIMITS = "Complex products that involve an infinity or a NaN."


def product_output(product: Value) -> Output:
    return Output(product, limit=nonfinite_complex(product))


def require_ranks(**ranks: tuple[Value, int]) -> None:
    for name, (x, rank) in ranks.items():
        require(x.ndim == rank, f"{name} must have rank {rank}, not {x.ndim}")


def inner_product(left: Value, right: Value) -> Value:
    """The product of two stacks of matrices, whose inner sizes are checked."""
    inner = left.shape[-1], right.shape[-2]
    require(inner[0] == inner[1], f"the inner sizes {inner[0]} and {inner[1]} differ")
    return m.matmul(left, right)


def batched_product(**batches: Value) -> Value:
    """The products of two batches of matrices, which do not broadcast."""
    require_ranks(**{name: (batch, 3) for name, batch in batches.items()})
    left, right = batches.values()
    require(left.shape[0] == right.shape[0], "the batches differ in size")
    return inner_product(left, right)
