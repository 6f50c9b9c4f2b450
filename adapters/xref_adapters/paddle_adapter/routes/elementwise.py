from typing import Any

import paddle

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.arithmetic import masked_arithmetic, squared_difference
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import is_whole, number
from xref_adapters.paddle_adapter.dtypes import named


def _clip(x: Any, lower: Any, upper: Any, *, min: float | None, max: float | None) -> Any:
    need(lower is None and upper is None and (min, max) != (None, None))
    return paddle.clip(x, *(None if bound is None else number(x, bound) for bound in (min, max)))


def _of_one_shape(function: Compute) -> list[Compute | Route]:
    """For a function that neither broadcasts nor checks its operands' shapes."""

    def as_given(x: Any, y: Any) -> Any:
        need(x.shape == y.shape)
        return function(x, y)

    def spread(x: Any, y: Any) -> Any:
        need(x.shape != y.shape)
        shape = paddle.broadcast_shape(x.shape, y.shape)
        return function(*(t if t.shape == shape else t.broadcast_to(shape) for t in (x, y)))

    return [as_given, composite(spread, "its own does not broadcast")]


def _frexp(x: Any) -> Any:
    mantissa, exponent = paddle.frexp(x)
    return mantissa, exponent.astype("int32")  # it documents a floating exponent


def _logit(x: Any, *, eps: float | None) -> Any:
    if eps == 0:  # its way to say no limits, where the operator's are 0 and 1
        values = x.astype("float64").numpy()
        need(not ((values < 0) | (values > 1)).any())
    return paddle.logit(x, eps)


def _lerp_scalar(x: Any, end: Any, *, weight: float) -> Any:
    need(not is_whole(x))
    return paddle.lerp(x, end, float(weight))


BINDINGS: Bindings = {
    **own(paddle, "add subtract multiply divide positive negative abs sign square reciprocal"),
    **own(paddle, "floor_divide remainder gcd lcm pow sqrt rsqrt hypot floor ceil trunc frac"),
    **own(paddle, "exp expm1 log log1p log2 log10 logaddexp erf erfinv sinc lerp add_n"),
    **own(paddle, "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
    **own(paddle, "deg2rad rad2deg lgamma digamma polygamma i0 i0e i1 i1e"),
    **own(paddle, mvlgamma="multigammaln"),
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
    "igamma": _of_one_shape(paddle.gammainc),
    "igammac": _of_one_shape(paddle.gammaincc),
    "frexp": _frexp,
    "logit": _logit,
    "clip": _clip,
    "masked_fill": lambda x, mask, *, value: paddle.masked_fill(x, mask, number(x, value)),
    "cast": lambda x, *, dtype: paddle.cast(x, named(dtype)),
    "add_scalar": lambda x, *, value: x + number(x, value),
    "subtract_scalar": lambda x, *, value: x - number(x, value),
    "multiply_scalar": lambda x, *, value: x * number(x, value),
    "divide_scalar": lambda x, *, value: x / value,
    "pow_scalar": lambda x, *, exponent: paddle.pow(x, number(x, exponent)),
    "lerp_scalar": _lerp_scalar,
}
