"""Element-wise operators and special functions, with PyTorch's type promotion."""

from functools import partial
from typing import Any

import torch

from xref.base.graph import Symbol
from xref_adapters.common.tracing import (
    is_floating,
    is_inexact,
)
from xref_adapters.torch_adapter.tracing.aten.call import (
    Call,
    Rule,
    Rules,
    each,
    held,
    in_result_dtype,
    renamed,
    unpromoted,
)
from xref_adapters.torch_adapter.tracing.tensors import dtype_name

_UNARY = """
    neg=negative reciprocal square sqrt rsqrt exp exp2 expm1 log log2 log10 log1p frac
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh deg2rad rad2deg sinc
    erf erfc erfinv lgamma digamma i0 special_erfcx special_ndtr special_log_ndtr special_ndtri
    special_entr special_i0e special_i1 special_i1e
    special_bessel_j0 special_bessel_j1 special_bessel_y0 special_bessel_y1
    special_modified_bessel_i0=i0 special_modified_bessel_i1=i1
    special_modified_bessel_k0 special_modified_bessel_k1
    bitwise_not=bitwise_invert
"""
_UNARY_IN_X = """
    special_spherical_bessel_j0 special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1
"""
_BINARY = """
    atan2 hypot copysign nextafter fmod remainder floor_divide gcd lcm logaddexp logaddexp2
    xlogy special_xlog1py special_zeta igamma igammac fmax fmin
    bitwise_and bitwise_or bitwise_xor __and__=bitwise_and __or__=bitwise_or __xor__=bitwise_xor
    bitwise_left_shift bitwise_right_shift
    __lshift__=bitwise_left_shift __rshift__=bitwise_right_shift
"""
_COMPARISONS = "eq=equal ne=not_equal lt=less le=less_equal gt=greater ge=greater_equal"
_DIVISIONS = {"floor": "floor_divide", "trunc": "truncate_divide"}


def _arithmetic(op: str, second: str = "other") -> Rule:
    return lambda call: call.graph.elementwise(op, [call["self"], call[second]], call.dtype)


def _sum(op: str, first: str = "self", second: str = "other") -> Rule:
    def rule(call: Call) -> Any:
        x, y, alpha = call[first], call[second], call["alpha"]
        if not isinstance(y, Symbol):
            y = y * alpha
        elif isinstance(alpha, complex) or (alpha != 1 and call.dtype == "bool"):
            y = call.graph.elementwise("multiply", [y, alpha], call.dtype)
        elif alpha != 1:
            return call.node("axpy", call.operand([x, y]), alpha=alpha if op == "add" else -alpha)
        return call.graph.elementwise(op, [x, y], call.dtype)

    return rule


def _divide(call: Call) -> Any:
    if mode := call["rounding_mode"]:
        return in_result_dtype(_DIVISIONS[mode], "self other")(call)
    return _arithmetic("divide")(call)


def _comparison(op: str, attrs: str = "") -> Rule:
    def rule(call: Call) -> Any:
        dtype = dtype_name(torch.result_type(call.arguments["self"], call.arguments["other"]))
        dtype = "float32" if op == "isclose" and not is_inexact(dtype) else dtype
        return call.node(
            op, call.operand([call["self"], call["other"]], dtype), **call.attrs(attrs)
        )

    return rule


def _logical(op: str, operands: str = "self other") -> Rule:
    return lambda call: call.node(op, call.operand([call[name] for name in operands.split()]))


def _rounding(op: str) -> Rule:
    rule = in_result_dtype(op, "self", "decimals")
    return lambda call: rule(call) if is_inexact(call.dtype) else call.x


def _sign(call: Call) -> Any:
    """PyTorch's sign of NaN is 0."""
    if call.dtype == "bool":
        return call.x
    sign = call.node("sign", [call.x])
    return call.node("nan_to_num", [sign]) if is_floating(call.dtype) else sign


def _clamp(call: Call) -> Any:
    limits = call.attrs("min max")
    if any(isinstance(limit, Symbol) for limit in limits.values()):
        return in_result_dtype("clip", "self min max")(call)
    return call.node("clip", [call.operand(call.x), None, None], **limits)


def _where(call: Call) -> Any:
    return call.graph.where(call["condition"], call["self"], call["other"], call.dtype)


def _masked_fill(call: Call) -> Any:
    x, mask, value = call.x, call["mask"], call["value"]
    if isinstance(value, int | float) and x.shape == call.shape:
        return call.node("masked_fill", [x, mask], value=held(value, call.dtype))
    return call.node("where", [mask, call.operand(value), x])


def _lerp(call: Call) -> Any:
    if isinstance(call["weight"], int | float):
        return in_result_dtype("lerp_scalar", "self end", "weight")(call)
    return in_result_dtype("lerp", "self end weight")(call)


def _of_complex(op: str, otherwise: Rule) -> Rule:
    return lambda call: call.node(op, [call.x]) if "complex" in call.x.dtype else otherwise(call)


RULES: Rules = {
    **renamed(_UNARY, in_result_dtype),
    **renamed(_UNARY_IN_X, partial(in_result_dtype, operands="x")),
    **renamed(_BINARY, partial(in_result_dtype, operands="self other")),
    **renamed(_COMPARISONS, _comparison),
    **renamed("mul=multiply maximum minimum max.other=maximum min.other=minimum", _arithmetic),
    **renamed("floor ceil trunc round", _rounding),
    **renamed("isnan isinf isfinite isposinf isneginf signbit frexp", unpromoted),
    **renamed("logical_and logical_or logical_xor", _logical),
    "logical_not": _logical("logical_not", "self"),
    "add": _sum("add"),
    "sub": _sum("subtract"),
    "rsub": _sum("subtract", "other", "self"),
    "div": _divide,
    "pow": _arithmetic("pow", "exponent"),
    "abs": unpromoted("abs"),
    **each("sign sgn", _sign),
    **each("clamp clamp_min clamp_max", _clamp),
    **each("where.self where.Scalar where.ScalarSelf where.ScalarOther", _where),
    "masked_fill": _masked_fill,
    "isclose": _comparison("isclose", "rtol atol equal_nan"),
    "heaviside": in_result_dtype("heaviside", "self values"),
    "lerp": _lerp,
    "addcmul": in_result_dtype("addcmul", "self tensor1 tensor2", "value"),
    "addcdiv": in_result_dtype("addcdiv", "self tensor1 tensor2", "value"),
    "nan_to_num": in_result_dtype("nan_to_num", "self", "nan posinf neginf"),
    "logit": in_result_dtype("logit", "self", "eps"),
    "polygamma": in_result_dtype("polygamma", "self", "n"),
    "mvlgamma": in_result_dtype("mvlgamma", "self", "p"),
    "complex": unpromoted("complex", "real imag"),
    "polar": unpromoted("polar", "abs angle"),
    "angle": _of_complex("angle", in_result_dtype("angle")),
    "real": _of_complex("real", lambda call: call.x),
    "imag": unpromoted("imag"),
    **each("_conj conj_physical _conj_physical", _of_complex("conj", lambda call: call.x)),
    "_neg_view": in_result_dtype("negative"),
}
