"""ONNX Runtime's routes for elementwise operators."""

from functools import reduce
from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import is_whole
from xref_adapters.common.wrappers import only_with
from xref_adapters.onnxruntime_adapter.session import like, node, nodes, on_truths, operand, run


def _divide(x: Any, y: Any) -> Any:
    need(not (is_whole(x) and is_whole(y)))  # Div truncates integers
    return run("Div", x, y)


def _truncate_divide(x: Any, y: Any) -> Any:
    need(is_whole(x) and is_whole(y))
    return run("Div", x, y)


def _with_number(compute: Compute) -> Compute:
    return lambda x, *, value: compute(x, operand(x, value))


def _pow(x: Any, y: Any) -> Any:
    # Pow does not promote: its result has x's dtype.
    need(np.can_cast(y.dtype, x.dtype) or (is_whole(y) and not is_whole(x)))
    return run("Pow", x, y)


def _pow_scalar(x: Any, *, exponent: float) -> Any:
    """Pow's exponent has a dtype of its own, and so need not be rounded to x's."""
    return run("Pow", x, like(x, exponent) if is_whole(x) else np.float64(exponent))


def _mul_no_nan(x: Any, y: Any) -> Any:
    product = run("Mul", x, y)
    return run("Where", run("Equal", y, like(y, 0)), like(product, 0), product)


def _bitwise(op_type: str) -> Compute:
    return lambda x, *rest: run(op_type if x.dtype == bool else f"Bitwise{op_type}", x, *rest)


def _clip(x: Any, lower: Any, upper: Any, *, min: float | None, max: float | None) -> Any:
    need(all(bound is None or bound.ndim == 0 for bound in (lower, upper)))
    need((lower is None or min is None) and (upper is None or max is None))
    lower, upper = lower if min is None else like(x, min), upper if max is None else like(x, max)
    need(lower is not None or upper is not None)
    if not is_whole(x):  # an absent bound means the largest finite number, which clips infinities
        lower = like(x, -np.inf) if lower is None else lower
        upper = like(x, np.inf) if upper is None else upper
    return run("Clip", x, lower, upper)


def _add_n(tensors: list[Any]) -> Any:
    need(len({x.shape for x in tensors}) == 1)  # Sum would broadcast
    return run("Sum", *tensors)


def _add_in_turn(tensors: list[Any]) -> Any:
    need(len({x.shape for x in tensors}) == 1)
    return reduce(node("Add"), tensors, like(tensors[0], 0))


BINDINGS: Bindings = {
    **nodes("Add Abs Sign Reciprocal", subtract="Sub", multiply="Mul", negative="Neg"),
    **nodes("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh"),
    **nodes("Exp Log Sqrt Floor Ceil IsNaN IsInf", positive="Identity"),
    **nodes("Equal Less Greater Where", less_equal="LessOrEqual", greater_equal="GreaterOrEqual"),
    **nodes(maximum="Max", minimum="Min"),
    "not_equal": composite(lambda x, y: run("Not", run("Equal", x, y))),
    "divide": _divide,
    "pow": _pow,
    "truncate_divide": _truncate_divide,
    "remainder": lambda x, y: run("Mod", x, y, fmod=0),
    "fmod": lambda x, y: run("Mod", x, y, fmod=1),
    "square": composite(lambda x: run("Mul", x, x)),
    "rsqrt": composite(lambda x: run("Reciprocal", run("Sqrt", x))),
    "mul_no_nan": composite(_mul_no_nan, "multiplies and masks"),
    "round": only_with(node("Round"), decimals=0),
    "isposinf": lambda x: run("IsInf", x, detect_negative=0),
    "isneginf": lambda x: run("IsInf", x, detect_positive=0),
    **{f"logical_{name.lower()}": on_truths(node(name)) for name in ("And", "Or", "Xor", "Not")},
    **{f"bitwise_{name.lower()}": _bitwise(name) for name in ("And", "Or", "Xor")},
    "bitwise_invert": _bitwise("Not"),
    "bitwise_left_shift": lambda x, count: run("BitShift", x, count, direction="LEFT"),
    "bitwise_right_shift": lambda x, count: run("BitShift", x, count, direction="RIGHT"),
    "clip": _clip,
    "masked_fill": composite(lambda x, mask, *, value: run("Where", mask, like(x, value), x)),
    "add_scalar": _with_number(node("Add")),
    "subtract_scalar": _with_number(node("Sub")),
    "multiply_scalar": _with_number(node("Mul")),
    "divide_scalar": _with_number(_divide),
    "pow_scalar": _pow_scalar,
    "add_n": [_add_n, composite(_add_in_turn, "Sum takes no integers")],
}
