from functools import reduce
from typing import Any

from xref.adapter import Route, composite, need
from xref_adapters.common.scalars import constant, is_whole


def with_numbers(xp: Any) -> dict[str, Any]:
    def lerp(start: Any, end: Any, weight: Any) -> Any:
        return start + weight * (end - start)

    def divide(x: Any, *, value: float) -> Any:
        return x / (value if is_whole(x) else constant(xp, x, value))

    return {
        "add_scalar": lambda x, *, value: x + constant(xp, x, value),
        "subtract_scalar": lambda x, *, value: x - constant(xp, x, value),
        "multiply_scalar": lambda x, *, value: x * constant(xp, x, value),
        "divide_scalar": divide,
        "axpy": composite(lambda x, y, *, alpha: x + constant(xp, x, alpha) * y),
        "addcmul": composite(lambda x, y, z, *, value: x + constant(xp, x, value) * y * z),
        "addcdiv": composite(lambda x, y, z, *, value: x + constant(xp, x, value) * y / z),
        "lerp": composite(lerp),
        "lerp_scalar": composite(lambda x, y, *, weight: lerp(x, y, constant(xp, x, weight))),
    }


def sums(xp: Any) -> dict[str, Route]:
    def channel_axis(x: Any, data_format: str) -> int:
        need(x.ndim >= 2)
        return 1 if data_format == "NCHW" else int(x.ndim) - 1

    def add_n(tensors: Any) -> Any:
        need(len({tuple(x.shape) for x in tensors}) == 1)
        return reduce(xp.add, tensors)

    def bias_add(x: Any, bias: Any, *, data_format: str) -> Any:
        axis = channel_axis(x, data_format)
        need(tuple(bias.shape) == (x.shape[axis],))
        return x + xp.reshape(bias, (x.shape[axis], *[1] * (x.ndim - axis - 1)))

    def bias_add_grad(grad: Any, *, data_format: str) -> Any:
        channels = channel_axis(grad, data_format)
        axes = tuple(axis for axis in range(grad.ndim) if axis != channels)
        return xp.sum(grad, axes, dtype=grad.dtype if is_whole(grad) else None)

    return {compute.__name__: composite(compute) for compute in (add_n, bias_add, bias_add_grad)}
