"""Operators that only rearrange, repeat or select elements."""

from xref.spec import ALL, Example, Sample, Value, broadcast, operator, require
from xref.spec.accuracy import SELECTED


@operator(
    SELECTED,
    [
        Sample((3, 1), shape=[2, 3, 4]),
        Sample((), shape=[2, 3]).edge("scalar"),
        Sample((1, 3), shape=[0, 3]).edge("empty"),
        Sample((2, 1) * 3, shape=[2] * 6).edge("alternating broadcast of rank 6"),
        Sample((2, 1) * 4 + (2,), shape=[2] * 9).edge("alternating broadcast of rank 9"),
        Sample((3, 2), shape=[3, 4]).invalid("a size that cannot stretch"),
    ],
    dtypes=ALL,
    aliases=["expand"],
    examples=[Example([[1.0], [2.0]], shape=[2, 2], gives=[[1.0, 1.0], [2.0, 2.0]])],
)
def broadcast_to(x: Value, *, shape: list[int]) -> Value:
    """x repeated along its axes of size 1, and along new leading axes, to fill shape."""
    require(min(shape, default=0) >= 0, "shape has a negative size")
    fits = broadcast(x.shape, shape) == tuple(shape)
    require(fits, f"shape {list(x.shape)} does not broadcast to {shape}")
    return x.broadcast_to(shape)
