"""Shared routes for elementwise operators."""

from functools import reduce
from typing import Any

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.attributes import constant, is_whole
from xref_adapters.common.stability import in_float32
from xref_adapters.common.wrappers import own


def masked_arithmetic(xp: Any) -> dict[str, Route]:
    def unless_zero(y: Any, result: Any) -> Any:
        return xp.where(y == xp.zeros_like(y), xp.zeros_like(result), result)

    return {
        "mul_no_nan": composite(lambda x, y: unless_zero(y, x * y), "multiplies and masks"),
        "div_no_nan": composite(lambda x, y: unless_zero(y, x / y), "divides and masks"),
    }


def squared_difference(xp: Any) -> Route:
    def compute(x: Any, y: Any) -> Any:
        gap = x - y
        return gap * (xp.conj(gap) if "complex" in str(gap.dtype) else gap)

    return composite(compute)


def truncate_divide(xp: Any) -> Route:
    def compute(x: Any, y: Any) -> Any:
        return (x - xp.fmod(x, y)) // y if is_whole(x) and is_whole(y) else xp.trunc(x / y)

    return composite(compute)


def bounds(xp: Any, x: Any, lower: Any, upper: Any, *, min: Any, max: Any) -> tuple[Any, Any]:
    """The bounds of `clip` as tensors, or None."""
    need((lower is None or min is None) and (upper is None or max is None))
    return (
        lower if min is None else constant(xp, x, min),
        upper if max is None else constant(xp, x, max),
    )


def masked_fill(xp: Any) -> Route:
    return composite(lambda x, mask, *, value: xp.where(mask, constant(xp, x, value), x))


def heaviside(xp: Any) -> Route:
    def compute(x: Any, values: Any) -> Any:
        zero = xp.zeros_like(x)
        return xp.where(x == zero, values, xp.where(x > zero, xp.ones_like(x), zero))

    return composite(compute, "its own function changes this dtype")


def polar(xp: Any, join: Compute) -> Route:
    def compute(size: Any, angle: Any) -> Any:
        angle = angle * xp.ones_like(size)  # a narrower angle is promoted before its sine is taken
        return join(size * xp.cos(angle), size * xp.sin(angle))

    return composite(compute)


def with_numbers(xp: Any) -> dict[str, Any]:
    def lerp(start: Any, end: Any, weight: Any) -> Any:
        return start + weight * (end - start)

    def divide(x: Any, *, value: float) -> Any:
        return x / (value if is_whole(x) else constant(xp, x, value))

    fused: dict[str, Compute] = {
        "axpy": lambda x, y, *, alpha: x + constant(xp, x, alpha) * y,
        "addcmul": lambda x, y, z, *, value: x + constant(xp, x, value) * y * z,
        "addcdiv": lambda x, y, z, *, value: x + constant(xp, x, value) * y / z,
        "lerp": lerp,
        "lerp_scalar": lambda x, y, *, weight: lerp(x, y, constant(xp, x, weight)),
    }
    return {
        "add_scalar": lambda x, *, value: x + constant(xp, x, value),
        "subtract_scalar": lambda x, *, value: x - constant(xp, x, value),
        "multiply_scalar": lambda x, *, value: x * constant(xp, x, value),
        "divide_scalar": divide,
        **{name: composite(in_float32(xp, compute)) for name, compute in fused.items()},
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

    return {
        "add_n": composite(add_n),
        "bias_add": composite(bias_add),
        "bias_add_grad": composite(in_float32(xp, bias_add_grad)),
    }


def numpy_like(xp: Any) -> Bindings:
    def own_heaviside(x: Any, values: Any) -> Any:
        need(not is_whole(x))
        return xp.heaviside(x, values)

    def clip(x: Any, lower: Any, upper: Any, **numbers: Any) -> Any:
        return xp.clip(x, *bounds(xp, x, lower, upper, **numbers))

    return {
        **own(xp, "add subtract multiply divide positive negative abs sign square reciprocal"),
        **masked_arithmetic(xp),
        "squared_difference": squared_difference(xp),
        **own(xp, "floor_divide remainder fmod gcd lcm sqrt cbrt hypot", pow="power"),
        **own(xp, "floor ceil trunc round"),
        "frac": lambda x: xp.modf(x)[0],
        **own(xp, "exp expm1 exp2 log log1p log2 log10 logaddexp logaddexp2"),
        **own(xp, "sin cos tan sinh cosh tanh deg2rad rad2deg"),
        **own(xp, asin="arcsin", acos="arccos", atan="arctan", atan2="arctan2"),
        **own(xp, asinh="arcsinh", acosh="arccosh", atanh="arctanh"),
        **own(xp, "equal not_equal less less_equal greater greater_equal isclose"),
        **own(xp, "maximum minimum fmax fmin where"),
        "clip": clip,
        "masked_fill": masked_fill(xp),
        "heaviside": [own_heaviside, heaviside(xp)],
        **own(xp, "isnan isinf isfinite isposinf isneginf signbit copysign"),
        **own(xp, "nan_to_num nextafter ldexp frexp"),
        **own(xp, "bitwise_and bitwise_or bitwise_xor", bitwise_invert="invert"),
        **own(xp, bitwise_left_shift="left_shift", bitwise_right_shift="right_shift"),
        **own(xp, "logical_and logical_or logical_xor logical_not real imag conj angle"),
        **with_numbers(xp),
        **sums(xp),
    }
