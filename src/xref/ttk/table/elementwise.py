"""CANN's elementwise mathematics, as each operator's README or prototype defines it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xref.base.dtypes import FLOATS, INEXACT, REALS, format_of
from xref.numerics.rounding import widest
from xref.records.kinds import Kind
from xref.spec import Convention, Value, m
from xref.spec.operator import Attrs
from xref.ttk.kernel import Kernel, Link, Remark, View
from xref.ttk.links import counted, dtype_code, flag, idle, number, only, operand, pinned, words
from xref.ttk.table.shared import ONE_SHAPE, THROUGH_FLOAT32, in_dtypes, plain

_UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc expm1 floor log1p
    logical_not reciprocal rsqrt signbit sin sinc sinh sqrt square tan tanh trunc neg:negative
    is_nan:isnan is_inf:isinf is_finite:isfinite is_neg_inf:isneginf is_pos_inf:isposinf
    invert:bitwise_invert"""
_BINARY = """add add_v2:add sub:subtract mul:multiply mul_no_nan pow maximum minimum gcd atan2
    squared_difference floor_div:floor_divide floor_mod:remainder mod:fmod truncate_mod:fmod
    equal not_equal greater greater_equal less less_equal logical_and logical_or
    bitwise_and bitwise_or bitwise_xor right_shift:bitwise_right_shift"""
_UNSCALED = only(scale=1.0, shift=0.0)
_BIAS_FORMAT = words("data_format", "NHWC", NHWC="NHWC", NCHW="NCHW", NDHWC="NHWC", NCDHW="NCHW")


def _lower_bound_last(x: Value, low: Value, high: Value, **_: object) -> Value:
    return m.maximum(m.minimum(x, high), low)


def _upper_bound_last(x: Value, low: Value, high: Value, **_: object) -> Value:
    return m.minimum(m.maximum(x, low), high)


def _crossed_bounds(formula: Callable[..., Value], winner: str) -> Convention:
    return Convention(Kind.CROSSED_BOUNDS, f"where min is above max, {winner} wins", formula)


def _bound(name: str, sign: int) -> Link:
    """CANN has no default for what replaces an infinity, so the largest number is spelled out."""

    def write(view: View) -> list[Attrs]:
        dtype = view.tensors[0].dtype.name
        largest = format_of(dtype if dtype in FLOATS else "float32").largest
        return [{name: sign * largest if view[name] is None else view[name]}]

    return replace(number(name), write=write)


_ROUNDS_EACH_SUM = Remark(
    "the device adds in the dtype itself, in groups of eight",
    lambda problem: len(problem.data()) > 2 and in_dtypes("float16", "bfloat16")(problem),
)
_POLE_AT_MINUS_ZERO = Remark(
    "the device gives +inf for a negative power of either zero",
    lambda problem: problem.attrs["exponent"] < 0 and (widest(problem.data()[0]) == 0).any(),
)
_ROOT_OF_MINUS_INFINITY = Remark(
    "the device gives NaN for a fractional power of any negative base, even -inf",
    lambda problem: problem.attrs["exponent"] % 1 and np.isneginf(widest(problem.data()[0])).any(),
)
_SIGN_OF_NAN = Convention(
    Kind.NAN_HANDLING,
    "the sign of NaN is 0",
    lambda x: m.where(x > 0, 1, m.where(x < 0, -1, m.zeros(x.shape))),
    dtypes=FLOATS,
)
_CONDITION_FROM_THE_FRONT = Remark(
    "a condition of lower rank, which it aligns with the leading axes",
    lambda problem: len({np.ndim(array) for _, array in problem.tensors()}) > 1,
)

KERNELS = [
    *plain(_UNARY, "x"),
    *plain(_BINARY, "x1 x2"),
    # On integers their prototypes keep the dtype and do not say how the quotient is rounded.
    Kernel("div", "divide", "x1 x2", dtypes=INEXACT),
    Kernel("real_div", "divide", "x1 x2", dtypes=INEXACT),
    Kernel("div_no_nan", "div_no_nan", "x1 x2", dtypes=INEXACT),
    Kernel("truncate_div", "truncate_divide", "x1 x2", dtypes=REALS),
    Kernel("assign_add", "add", "ref value", [idle(use_locking=False)], limits=[ONE_SHAPE]),
    Kernel("assign_sub", "subtract", "var value", [idle(use_locking=False)], limits=[ONE_SHAPE]),
    Kernel("exp", "exp", links=[only(base=-1.0), _UNSCALED]),
    Kernel("log", "log", links=[only(base=-1.0), _UNSCALED]),
    Kernel("log", "log2", links=[only(-1.0, base=2.0), _UNSCALED]),
    Kernel("log", "log10", links=[only(-1.0, base=10.0), _UNSCALED]),
    Kernel("sign", "sign", conventions=[_SIGN_OF_NAN]),
    Kernel("round", "round", links=[only(decimals=0)]),
    Kernel("cast", "cast", links=[dtype_code("dst_type")]),
    Kernel("population_count", "population_count"),
    Kernel("adds", "add_scalar", links=[operand("value")], excuses=[THROUGH_FLOAT32]),
    Kernel("muls", "multiply_scalar", links=[operand("value")], excuses=[THROUGH_FLOAT32]),
    Kernel(
        "power",
        "pow_scalar",
        links=[number("power", 1.0, "exponent"), _UNSCALED],
        dtypes=FLOATS,
        excuses=[_ROOT_OF_MINUS_INFINITY, _POLE_AT_MINUS_ZERO],
    ),
    Kernel("axpy", "axpy", "x1 x2", [operand("alpha")], excuses=[THROUGH_FLOAT32]),
    # Its prototype wants one number for alpha, and its published rows broadcast a tensor.
    Kernel("axpy_v2", "addcmul", "x1 x2 alpha", [pinned(value=1.0)]),
    Kernel("fused_mul_add", "addcmul", "x1:1 x2:2 x3:0", [pinned(value=1.0)]),
    Kernel(
        "fused_mul_add_n",
        "axpy",
        "x1:1 x2:0 x3=*",
        [number("x3", ours="alpha")],
        limits=[ONE_SHAPE],
    ),
    Kernel("eltwise", "add_n", links=[counted(), only(mode=1, coeff=[])], limits=[ONE_SHAPE]),
    Kernel("bias_add", "bias_add", "x bias", [_BIAS_FORMAT]),
    Kernel("bias_add_grad", "bias_add_grad", links=[_BIAS_FORMAT]),
    Kernel("masked_fill", "masked_fill", "x mask value=*", [number("value")]),
    Kernel("polar", "polar", "input angle", dtypes=["float32"]),
    Kernel("lerp", "lerp", "start end weight"),
    Kernel("addcmul", "addcmul", "input_data x1 x2 value=*", [number("value")]),
    Kernel("addcdiv", "addcdiv", "input_data x1 x2 value=*", [number("value")], dtypes=FLOATS),
    Kernel("add_n", "add_n", links=[counted()], limits=[ONE_SHAPE], excuses=[_ROUNDS_EACH_SUM]),
    Kernel(
        "is_close",
        "isclose",
        "x1 x2",
        [number("rtol", 1e-5), number("atol", 1e-8), flag("equal_nan")],
    ),
    Kernel(
        "nan_to_num",
        "nan_to_num",
        links=[number("nan_in__", ours="nan"), _bound("posinf", 1), _bound("neginf", -1)],
    ),
    Kernel(
        "clip_by_value",
        "clip",
        "x clip_value_min clip_value_max",
        conventions=[_crossed_bounds(_lower_bound_last, "min")],
    ),
    Kernel(
        "clip_by_value_v2",
        "clip",
        "x clip_value_min clip_value_max",
        conventions=[
            _crossed_bounds(_upper_bound_last, "max"),
            _crossed_bounds(_lower_bound_last, "min"),
        ],
    ),
    Kernel("select", "where", "condition x1 x2", limits=[_CONDITION_FROM_THE_FRONT]),
    Kernel("select_v2", "where", "condition x1 x2"),
    # These three take the forward input, although it is called y.
    Kernel("acosh_grad", "acosh_backward", "y:1 dy:0", limits=[ONE_SHAPE]),
    Kernel("asin_grad", "asin_backward", "y:1 dy:0", limits=[ONE_SHAPE]),
    Kernel("atan_grad", "atan_backward", "y:1 dy:0", limits=[ONE_SHAPE]),
    # These take the forward output.
    *(
        Kernel(name, name, "y dy", dtypes=FLOATS, limits=[ONE_SHAPE])
        for name in ("rsqrt_grad", "sqrt_grad")
    ),
    Kernel(
        "tanh_grad",
        "tanh_grad",
        "y dy",
        [idle(complex_conj=False)],
        dtypes=FLOATS,
        limits=[ONE_SHAPE],
    ),
]
