"""Operators on tensor lists."""

from pkgutil import resolve_name

from xref.spec import foreach

_MEMBERS = {
    "nn.activation": "sigmoid",
    "elementwise.arithmetic": "add subtract multiply divide abs_ negative reciprocal sign",
    "elementwise.comparison": "maximum minimum",
    "special.error_functions": "erf erfc",
    "elementwise.exponential": "exp expm1 log log2 log10 log1p",
    "elementwise.fused": "add_scalar subtract_scalar multiply_scalar divide_scalar axpy addcmul "
    "addcdiv lerp lerp_scalar",
    "special.gamma": "lgamma",
    "elementwise.powers": "pow_ pow_scalar sqrt rsqrt",
    "elementwise.rounding": "floor ceil trunc round_ frac",
    "elementwise.trigonometric": "sin cos tan asin acos atan sinh cosh tanh",
}

MAPPED = [
    foreach(resolve_name(f"xref.ops.{module}:{name}"))
    for module, names in _MEMBERS.items()
    for name in names.split()
]
