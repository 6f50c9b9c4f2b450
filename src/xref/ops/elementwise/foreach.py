"""Operators on tensor lists."""

from xref.ops.elementwise import (
    arithmetic,
    comparison,
    exponential,
    fused,
    powers,
    rounding,
    trigonometric,
)
from xref.ops.nn import activation
from xref.ops.special import error_functions, gamma
from xref.spec import foreach

_MEMBERS = {
    activation: "sigmoid",
    arithmetic: "add subtract multiply divide abs_ negative reciprocal sign",
    comparison: "maximum minimum",
    error_functions: "erf erfc",
    exponential: "exp expm1 log log2 log10 log1p",
    fused: "add_scalar subtract_scalar multiply_scalar divide_scalar axpy addcmul addcdiv lerp "
    "lerp_scalar",
    gamma: "lgamma",
    powers: "pow_ pow_scalar sqrt rsqrt",
    rounding: "floor ceil trunc round_ frac",
    trigonometric: "sin cos tan asin acos atan sinh cosh tanh",
}

MAPPED = [
    foreach(getattr(family, name)) for family, names in _MEMBERS.items() for name in names.split()
]
