"""MindSpore's routes for elementwise operators."""

from typing import Any

import mindspore
import numpy as np
from mindspore import ops

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import number
from xref_adapters.common.wrappers import own


def _polar(magnitude: Any, angle: Any) -> Any:
    need(magnitude.shape == angle.shape)  # its manual asks for that, and it does not check
    return ops.polar(magnitude, angle)


def _clip(x: Any, lower: Any, upper: Any, *, min: float | None, max: float | None) -> Any:
    need((lower is None or min is None) and (upper is None or max is None))
    need((lower is None and upper is None) or (min is None and max is None))
    lower = lower if min is None else number(x, min)
    upper = upper if max is None else number(x, max)
    return ops.clamp(x, lower, upper)


def _signbit(x: Any) -> Any:
    result, values = ops.signbit(x), x.asnumpy()
    # It documents x < 0, which overlooks the sign of a zero or a NaN.
    need(not np.signbit(values[(values == 0) | np.isnan(values)].real).any())
    return result


def _fused(function: Compute) -> Compute:
    def route(x: Any, y: Any, z: Any, *, value: float) -> Any:
        # It holds a plain number in float32, which is too narrow only for float64.
        factor = (
            mindspore.Tensor(value, x.dtype) if x.dtype == mindspore.float64 else number(x, value)
        )
        return function(x, y, z, value=factor)

    return route


BINDINGS: Bindings = {
    **own(ops, "add positive abs sign square reciprocal", subtract="sub", multiply="mul"),
    **own(ops, divide="div", negative="neg", truncate_divide="truncate_div"),
    **own(ops, "floor_divide remainder fmod gcd lcm pow sqrt rsqrt hypot"),
    **own(ops, "floor ceil trunc round frac exp expm1 exp2 log log1p log2 log10"),
    **own(ops, "logaddexp logaddexp2 deg2rad rad2deg lerp"),
    **own(ops, "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
    **own(ops, "equal not_equal less less_equal greater greater_equal isclose"),
    **own(ops, "maximum minimum fmax fmin where heaviside"),
    **own(ops, "isnan isinf isfinite isposinf isneginf copysign nextafter ldexp"),
    **own(ops, "nan_to_num real imag conj angle population_count", add_n="addn"),
    "polar": _polar,
    "signbit": _signbit,
    **own(ops, "bitwise_and bitwise_or bitwise_xor", bitwise_invert="invert"),
    **own(ops, "bitwise_left_shift bitwise_right_shift"),
    **own(ops, "logical_and logical_or logical_xor logical_not"),
    "mul_no_nan": lambda x, y: ops.MulNoNan()(x, y),
    "div_no_nan": lambda x, y: ops.DivNoNan()(x, y),
    "squared_difference": lambda x, y: ops.SquaredDifference()(x, y),
    "complex": lambda real, imag: ops.Complex()(real, imag),
    "clip": _clip,
    "masked_fill": lambda x, mask, *, value: ops.masked_fill(
        x, mask, mindspore.Tensor(number(x, value), x.dtype)
    ),
    "add_scalar": lambda x, *, value: ops.add(x, number(x, value)),
    "subtract_scalar": lambda x, *, value: ops.sub(x, number(x, value)),
    "multiply_scalar": lambda x, *, value: ops.mul(x, number(x, value)),
    "divide_scalar": lambda x, *, value: ops.div(x, float(value)),
    "pow_scalar": lambda x, *, exponent: ops.pow(x, number(x, exponent)),
    "lerp_scalar": lambda x, end, *, weight: ops.lerp(x, end, float(weight)),
    "addcmul": _fused(ops.addcmul),
    "addcdiv": _fused(ops.addcdiv),
}
