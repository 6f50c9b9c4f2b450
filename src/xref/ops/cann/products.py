"""Matrix products whose operands may be stored transposed."""

from xref.ops.cann import fused
from xref.spec import Sample, Value, require


@fused(
    Sample((7, 5), (7, 3), transpose_x1=True),
    Sample((7, 5), (3, 7), (3,), transpose_x1=True, transpose_x2=True),
    Sample((5, 7), (7, 3), (3,)),
)
def mat_mul(
    x1: Value,
    x2: Value,
    bias: Value | None = None,
    *,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
) -> Value:
    """x1 @ x2 + bias, each operand first transposed in its last two axes if that is asked for."""
    require(x1.ndim > 1 and x2.ndim > 1, "the operands must be matrices")
    left = x1.swapaxes(-1, -2) if transpose_x1 else x1
    right = x2.swapaxes(-1, -2) if transpose_x2 else x2
    require(left.shape[-1] == right.shape[-2], "the inner sizes differ")
    return left @ right if bias is None else left @ right + bias
