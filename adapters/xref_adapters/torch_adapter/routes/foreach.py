from typing import Any

import torch

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import is_whole, number

_SAME_NAME = """
    abs acos add asin atan ceil cos cosh erf erfc exp expm1 floor frac lerp lgamma log log10 log1p
    log2 maximum minimum pow reciprocal rsqrt sigmoid sign sin sinh sqrt tan tanh trunc
"""
_NAMES = {name: name for name in _SAME_NAME.split()}
_NAMES |= {"subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg"}


def _round(tensors: Any, *, decimals: int) -> Any:
    need(decimals == 0)
    return torch._foreach_round(tensors)


def _number(tensors: Any, value: float) -> float:
    """One number serves the whole list, so a single integer tensor needs it whole."""
    return number(next(filter(is_whole, tensors), tensors[0]), value)


def _with_number(function: Compute) -> Compute:
    """For a function whose last argument is the operator's one attribute."""
    return lambda *lists, **attrs: function(*lists, _number(lists[0], *attrs.values()))


BINDINGS: Bindings = {
    **own(torch, **{f"foreach_{op}": f"_foreach_{name}" for op, name in _NAMES.items()}),
    "foreach_round": _round,
    "foreach_add_scalar": _with_number(torch._foreach_add),
    "foreach_subtract_scalar": _with_number(torch._foreach_sub),
    "foreach_multiply_scalar": _with_number(torch._foreach_mul),
    "foreach_pow_scalar": _with_number(torch._foreach_pow),
    "foreach_divide_scalar": lambda xs, *, value: torch._foreach_div(xs, value),
    "foreach_lerp_scalar": lambda xs, ys, *, weight: torch._foreach_lerp(xs, ys, weight),
    "foreach_axpy": lambda xs, ys, *, alpha: torch._foreach_add(xs, ys, alpha=_number(xs, alpha)),
    "foreach_addcmul": _with_number(torch._foreach_addcmul),
    "foreach_addcdiv": _with_number(torch._foreach_addcdiv),
}
