"""Elementwise functions, and Python's operators on tensors."""

from typing import Any

from xref.base import dtypes
from xref.case_lines.table.common import (
    Mapped,
    Rule,
    Rules,
    binary,
    constant,
    each,
    listed,
    need,
    number,
    to,
    unary,
)
from xref.case_lines.tensor import Tensor

_WITH_A_SCALAR = {"add": "value", "subtract": "value", "multiply": "value", "divide": "value"}
_WITH_A_SCALAR["pow"] = "exponent"


def _beside(x: Tensor, other: Any) -> Tensor:
    """A number takes the tensor's dtype, unless it is of a higher sort."""
    if isinstance(other, Tensor):
        return other
    dtype = x.dtype
    if isinstance(other, complex) and dtype not in dtypes.COMPLEX:
        dtype = "complex128" if dtype == "float64" else "complex64"
    elif isinstance(other, float) and dtype not in dtypes.INEXACT:
        dtype = "float32"
    elif type(other) is int and dtype == "bool":
        dtype = "int64"
    return constant(other, dtype)


def _operation(op: str, x: Tensor, other: Any, reflected: bool = False) -> Mapped:
    y = _beside(x, other)
    is_plain = type(other) in (int, float) and y.dtype == x.dtype
    if is_plain and op in _WITH_A_SCALAR and (not reflected or op in ("add", "multiply")):
        return to(f"{op}_scalar", x, **{_WITH_A_SCALAR[op]: other})
    return to(op, y, x) if reflected else to(op, x, y)


def _with_any(op: str) -> Rule:
    return lambda x, y: _operation(op, x, y)


def _reflected(op: str) -> Rule:
    return lambda x, y: _operation(op, x, y, reflected=True)


def _with_out(op: str) -> Rule:
    def rule(x: Tensor, y: Tensor, out: None = None) -> Mapped:
        need(out is None, "with out")
        return to(op, x, y)

    return rule


def _left_shift(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Mapped:
    need(isinstance(is_arithmetic, bool), "with such an is_arithmetic")  # both shift in zeros
    return to("bitwise_left_shift", x, y)


def _right_shift(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Mapped:
    need(is_arithmetic or x.dtype in dtypes.UNSIGNED, "as a logical shift of signed integers")
    return to("bitwise_right_shift", x, y)


def _scale(
    x: Tensor, scale: Any = 1.0, bias: float = 0.0, bias_after_scale: bool = True, act: Any = None
) -> Mapped:
    need(act is None, "with an activation")
    scale = number(scale, 2)
    need(x.dtype in dtypes.INEXACT or scale % 1 == bias % 1 == 0, "of integers by a fraction")
    need(bias == 0 or scale == 1, "with both a scale and a bias")
    del bias_after_scale  # with only one of them, it changes nothing
    return to("add_scalar", x, value=bias) if bias else to("multiply_scalar", x, value=scale)


def _clip(x: Tensor, min: Any = None, max: Any = None) -> Mapped:
    low, high = number(min, -1), number(max, 1)
    if isinstance(min, Tensor) and high is not None and low > high:
        low = min.holding(high - 1)
    if isinstance(max, Tensor) and low is not None and low > high:
        high = max.holding(low + 1)
    return to("clip", x, min=low, max=high)


def _where(condition: Tensor, x: Any = None, y: Any = None) -> Mapped:
    if x is None and y is None:
        return _nonzero(condition, as_tuple=True)
    if not isinstance(x, Tensor) and not isinstance(y, Tensor):
        x = constant(x, "float32" if float in (type(x), type(y)) else "int64")
    x, y = (x, _beside(x, y)) if isinstance(x, Tensor) else (_beside(y, x), y)
    return to("where", condition, x, y)


def _nonzero(x: Tensor, as_tuple: bool = False) -> Mapped:
    return to("nonzero" if as_tuple else "argwhere", x)


def _lerp(x: Tensor, y: Tensor, weight: Any) -> Mapped:
    if isinstance(weight, Tensor):
        return to("lerp", x, y, weight)
    return to("lerp_scalar", x, y, weight=weight)


def _ldexp(x: Tensor, y: Tensor) -> Mapped:
    need(y.dtype in dtypes.INTEGERS, "with a floating exponent")
    return to("ldexp", x, y)


def _closeness(op: str) -> Rule:
    return lambda x, y, rtol=1e-05, atol=1e-08, equal_nan=False: to(
        op, x, y, rtol=rtol, atol=atol, equal_nan=equal_nan
    )


RULES: Rules = {
    **each(unary, "abs sign square reciprocal sqrt rsqrt floor ceil frac positive negative"),
    **each(unary, "exp expm1 log log1p log2 log10 deg2rad rad2deg real imag conj angle frexp"),
    **each(unary, "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sinc"),
    **each(unary, "erf erfinv lgamma digamma i0 i0e i1 i1e", gammaln="lgamma"),
    **each(unary, "isnan isinf isfinite isposinf isneginf signbit logical_not bitwise_invert"),
    **each(unary, neg="negative", sgn="sign", bitwise_not="bitwise_invert"),
    **each(binary, "add subtract multiply divide floor_divide remainder gcd lcm hypot atan2"),
    **each(binary, "maximum minimum fmax fmin heaviside logaddexp nextafter"),
    **each(binary, "not_equal less less_equal greater_equal logical_and logical_or logical_xor"),
    **each(binary, mod="remainder", floor_mod="remainder", equal_all="array_equal"),
    **each(binary, less_than="less", greater_than="greater"),
    **each(binary, gammainc="igamma", gammaincc="igammac"),
    **each(_with_any, "pow equal copysign"),
    **each(_with_out, "bitwise_and bitwise_or bitwise_xor"),
    **each(_closeness, "isclose allclose"),
    "trunc": lambda input: to("trunc", input),
    "round": lambda x, decimals=0: to("round", x, decimals=decimals),
    "complex": lambda real, imag: to("complex", real, imag),
    "polar": lambda abs, angle: to("polar", abs, angle),
    "bitwise_left_shift": _left_shift,
    "bitwise_right_shift": _right_shift,
    "add_n": lambda inputs: to("add_n", listed(inputs)),
    "scale": _scale,
    "increment": lambda x, value=1.0: to("add_scalar", x, value=value),
    "clip": _clip,
    "where": _where,
    "nonzero": _nonzero,
    "lerp": _lerp,
    "ldexp": _ldexp,
    "masked_fill": lambda x, mask, value: to("masked_fill", x, mask, value=number(value, 1)),
    "nan_to_num": lambda x, nan=0.0, posinf=None, neginf=None: to(
        "nan_to_num", x, nan=nan, posinf=posinf, neginf=neginf
    ),
    "logit": lambda x, eps=None: to("logit", x, eps=eps or None),
    "polygamma": lambda x, n: to("polygamma", x, n=n),
    "multigammaln": lambda x, p: to("mvlgamma", x, p=p),
    "cast": lambda x, dtype: to("cast", x, dtype=dtype),
    "Tensor.astype": lambda self, dtype: to("cast", self, dtype=dtype),
}

_ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply", "pow": "pow", "mod": "remainder"}
_ARITHMETIC |= {"truediv": "divide", "div": "divide", "floordiv": "floor_divide"}
_ARITHMETIC |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}
_ARITHMETIC |= {"lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift", "matmul": "matmul"}
_COMPARISONS = {"eq": "equal", "ne": "not_equal", "lt": "less", "gt": "greater"}
_COMPARISONS |= {"le": "less_equal", "ge": "greater_equal"}

OPERATORS: Rules = {
    **{f"Tensor.__{name}__": _with_any(op) for name, op in (_ARITHMETIC | _COMPARISONS).items()},
    **{f"Tensor.__r{name}__": _reflected(op) for name, op in _ARITHMETIC.items()},
    "Tensor.__neg__": unary("negative"),
    "Tensor.__abs__": unary("abs"),
    "Tensor.__invert__": unary("bitwise_invert"),
}
