"""PyTorch's routes for elementwise operators."""

from typing import Any

import torch

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import is_whole, number
from xref_adapters.common.elementwise import bounds, masked_arithmetic, squared_difference, sums
from xref_adapters.common.wrappers import only_with, own


def _cbrt(x: Any) -> Any:
    # The exponent 1/3 is rounded, which a step of Newton's method makes up for.
    size = x.double().abs()
    root = size ** (1 / 3)
    refined = root - (root - size / root / root) / 3
    root = torch.copysign(torch.where(refined.isfinite(), refined, root), x.double())
    return root if is_whole(x) else root.to(x.dtype)


def _clip(x: Any, lower: Any, upper: Any, **numbers: Any) -> Any:
    if lower is None and upper is None:
        given = {name: number(x, value) for name, value in numbers.items() if value is not None}
        return torch.clamp(x, **given)
    return torch.clamp(x, *bounds(torch, x, lower, upper, **numbers))


def _ldexp(x: Any, exponent: Any) -> Any:
    need(not exponent.is_floating_point())  # it would be a fractional power, another operator
    return torch.ldexp(x, exponent)


def _population_count(x: Any) -> Any:
    bits = [(x.long() >> place) & 1 for place in range(8 * x.element_size())]
    return torch.stack(bits).sum(0, dtype=torch.uint8)


_FOREACH_SAME_NAME = """
    abs acos add asin atan ceil cos cosh erf erfc exp expm1 floor frac lerp lgamma log log10 log1p
    log2 maximum minimum pow reciprocal rsqrt sigmoid sign sin sinh sqrt tan tanh trunc
"""
_FOREACH_NAMES = {name: name for name in _FOREACH_SAME_NAME.split()}
_FOREACH_NAMES |= {"subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg"}


def _number_for(tensors: Any, value: float) -> float:
    """One number serves the whole list, so a single integer tensor needs it whole."""
    return number(next(filter(is_whole, tensors), tensors[0]), value)


def _foreach_with_number(function: Compute) -> Compute:
    """For a function whose last argument is the operator's one attribute."""
    return lambda *lists, **attrs: function(*lists, _number_for(lists[0], *attrs.values()))


BINDINGS: Bindings = {
    **own(torch, "add subtract multiply divide positive negative abs square reciprocal"),
    "sign": lambda x: torch.sgn(x) if x.is_complex() else torch.sign(x),
    **masked_arithmetic(torch),
    "squared_difference": squared_difference(torch),
    **own(torch, "floor_divide remainder fmod gcd lcm"),
    "truncate_divide": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
    **own(torch, "pow sqrt rsqrt hypot"),
    "pow_scalar": lambda x, *, exponent: torch.pow(x, number(x, exponent)),
    "cbrt": composite(_cbrt),
    **own(torch, "floor ceil trunc frac"),
    "round": lambda x, *, decimals: x.round(decimals=decimals) if decimals else x.round(),
    **own(torch, "exp expm1 exp2 log log1p log2 log10 logaddexp logaddexp2"),
    "exp10": composite(lambda x: torch.pow(10.0, x)),
    **own(torch, "sin cos tan asin acos atan atan2 deg2rad rad2deg"),
    **own(torch, "sinh cosh tanh asinh acosh atanh"),
    **own(torch, "not_equal less less_equal greater greater_equal isclose", equal="eq"),
    **own(torch, "maximum minimum fmax fmin where heaviside"),
    "clip": _clip,
    "masked_fill": lambda x, mask, *, value: x.masked_fill(mask, number(x, value)),
    **own(torch, "isnan isinf isfinite isposinf isneginf signbit copysign"),
    **own(torch, "nan_to_num nextafter frexp"),
    "ldexp": _ldexp,
    **own(torch, "bitwise_and bitwise_or bitwise_xor", bitwise_invert="bitwise_not"),
    **own(torch, "bitwise_left_shift bitwise_right_shift"),
    **own(torch, "logical_and logical_or logical_xor logical_not"),
    "population_count": composite(_population_count),
    **own(torch, "real imag angle complex polar", conj="conj_physical"),
    "add_scalar": lambda x, *, value: torch.add(x, number(x, value)),
    "subtract_scalar": lambda x, *, value: torch.subtract(x, number(x, value)),
    "multiply_scalar": lambda x, *, value: torch.multiply(x, number(x, value)),
    "divide_scalar": lambda x, *, value: torch.divide(x, value),
    "axpy": lambda x, y, *, alpha: torch.add(x, y, alpha=number(x, alpha)),
    "addcmul": lambda x, y, z, *, value: torch.addcmul(x, y, z, value=number(x, value)),
    "addcdiv": lambda x, y, z, *, value: torch.addcdiv(x, y, z, value=number(x, value)),
    **own(torch, "lerp", lerp_scalar="lerp"),
    **sums(torch),
    **own(torch, **{f"foreach_{op}": f"_foreach_{name}" for op, name in _FOREACH_NAMES.items()}),
    "foreach_round": only_with(torch._foreach_round, decimals=0),
    "foreach_add_scalar": _foreach_with_number(torch._foreach_add),
    "foreach_subtract_scalar": _foreach_with_number(torch._foreach_sub),
    "foreach_multiply_scalar": _foreach_with_number(torch._foreach_mul),
    "foreach_pow_scalar": _foreach_with_number(torch._foreach_pow),
    "foreach_divide_scalar": lambda xs, *, value: torch._foreach_div(xs, value),
    "foreach_lerp_scalar": lambda xs, ys, *, weight: torch._foreach_lerp(xs, ys, weight),
    "foreach_axpy": lambda xs, ys, *, alpha: torch._foreach_add(
        xs, ys, alpha=_number_for(xs, alpha)
    ),
    "foreach_addcmul": _foreach_with_number(torch._foreach_addcmul),
    "foreach_addcdiv": _foreach_with_number(torch._foreach_addcdiv),
}
