"""Paddle's routes for elementwise operators."""

from typing import Any

import paddle

from xref.adapter import Bindings, need
from xref_adapters.common.attributes import is_whole, number
from xref_adapters.common.elementwise import masked_arithmetic, squared_difference
from xref_adapters.common.wrappers import own


def _clip(x: Any, lower: Any, upper: Any, *, min: float | None, max: float | None) -> Any:
    need(lower is None and upper is None and (min, max) != (None, None))
    return paddle.clip(x, *(None if bound is None else number(x, bound) for bound in (min, max)))


def _frexp(x: Any) -> Any:
    mantissa, exponent = paddle.frexp(x)
    return mantissa, exponent.astype("int32")  # it documents a floating exponent


def _lerp_scalar(x: Any, end: Any, *, weight: float) -> Any:
    need(not is_whole(x))
    return paddle.lerp(x, end, float(weight))


BINDINGS: Bindings = {
    **own(paddle, "add subtract multiply divide positive negative abs sign square reciprocal"),
    **own(paddle, "floor_divide remainder gcd lcm pow sqrt rsqrt hypot floor ceil trunc frac"),
    **own(paddle, "exp expm1 log log1p log2 log10 logaddexp deg2rad rad2deg lerp add_n"),
    **own(paddle, "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
    **own(paddle, "equal not_equal less_equal greater_equal", less="less_than"),
    **own(paddle, "isclose maximum minimum fmax fmin where heaviside", greater="greater_than"),
    **own(paddle, "isnan isinf isfinite isposinf isneginf signbit copysign"),
    **own(paddle, "nan_to_num nextafter ldexp real imag conj angle complex polar"),
    **own(paddle, "bitwise_and bitwise_or bitwise_xor bitwise_invert"),
    **own(paddle, "bitwise_left_shift bitwise_right_shift"),
    **own(paddle, "logical_and logical_or logical_xor logical_not"),
    **masked_arithmetic(paddle),
    "squared_difference": squared_difference(paddle),
    "truncate_divide": lambda x, y: paddle.divide(x, y, rounding_mode="trunc"),
    "round": lambda x, *, decimals: paddle.round(x, decimals),
    "frexp": _frexp,
    "clip": _clip,
    "masked_fill": lambda x, mask, *, value: paddle.masked_fill(x, mask, number(x, value)),
    "add_scalar": lambda x, *, value: x + number(x, value),
    "subtract_scalar": lambda x, *, value: x - number(x, value),
    "multiply_scalar": lambda x, *, value: x * number(x, value),
    "divide_scalar": lambda x, *, value: x / value,
    "pow_scalar": lambda x, *, exponent: paddle.pow(x, number(x, exponent)),
    "lerp_scalar": _lerp_scalar,
}
