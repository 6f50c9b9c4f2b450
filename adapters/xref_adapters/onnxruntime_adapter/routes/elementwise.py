from functools import reduce
from typing import Any

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.scalars import is_whole
from xref_adapters.onnxruntime_adapter.session import cast, like, node, nodes, run


def _fractional(op_type: str) -> Compute:
    """For a node that means another operator on integers."""

    def route(*tensors: Any) -> Any:
        need(not all(map(is_whole, tensors)))
        return run(op_type, *tensors)

    return route


def _truncate_divide(x: Any, y: Any) -> Any:
    need(is_whole(x) and is_whole(y))
    return run("Div", x, y)


def _divide_scalar(x: Any, *, value: float) -> Any:
    need(not is_whole(x))
    return run("Div", x, like(x, value))


def _masked(op_type: str) -> Compute:
    def route(x: Any, y: Any) -> Any:
        result = run(op_type, x, y)
        return run("Where", run("Equal", y, like(y, 0)), like(result, 0), result)

    return route


def _logical(op_type: str) -> Compute:
    return lambda *tensors: run(
        op_type, *(x if x.dtype == bool else cast(x, bool) for x in tensors)
    )


def _bitwise(op_type: str) -> Compute:
    return lambda x, *rest: run(op_type if x.dtype == bool else f"Bitwise{op_type}", x, *rest)


def _clip(x: Any, lower: Any, upper: Any, *, min: float | None, max: float | None) -> Any:
    need(all(bound is None or bound.ndim == 0 for bound in (lower, upper)))
    need((lower is None or min is None) and (upper is None or max is None))
    lower, upper = lower if min is None else like(x, min), upper if max is None else like(x, max)
    need(lower is not None or upper is not None)
    return run("Clip", x, lower, upper)


def _add_n(tensors: list[Any]) -> Any:
    need(len({x.shape for x in tensors}) == 1)  # Sum would broadcast
    if is_whole(tensors[0]):
        return reduce(node("Add"), tensors, like(tensors[0], 0))
    return run("Sum", *tensors)


BINDINGS: Bindings = {
    **nodes("Add Abs Sign Reciprocal", subtract="Sub", multiply="Mul", negative="Neg"),
    **nodes("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh"),
    **nodes("Exp Log Sqrt Pow Erf Floor Ceil IsNaN IsInf", positive="Identity"),
    **nodes("Equal Less Greater Where", less_equal="LessOrEqual", greater_equal="GreaterOrEqual"),
    **nodes(maximum="Max", minimum="Min"),
    "not_equal": composite(lambda x, y: run("Not", run("Equal", x, y))),
    "divide": _fractional("Div"),
    "truncate_divide": _truncate_divide,
    "remainder": lambda x, y: run("Mod", x, y, fmod=0),
    "fmod": lambda x, y: run("Mod", x, y, fmod=1),
    "square": composite(lambda x: run("Mul", x, x)),
    "rsqrt": composite(lambda x: run("Reciprocal", run("Sqrt", x))),
    "mul_no_nan": composite(_masked("Mul"), "multiplies and masks"),
    "round": only_with(node("Round"), decimals=0),
    "isposinf": lambda x: run("IsInf", x, detect_negative=0),
    "isneginf": lambda x: run("IsInf", x, detect_positive=0),
    **{f"logical_{name.lower()}": _logical(name) for name in ("And", "Or", "Xor", "Not")},
    **{f"bitwise_{name.lower()}": _bitwise(name) for name in ("And", "Or", "Xor")},
    "bitwise_invert": _bitwise("Not"),
    "bitwise_left_shift": lambda x, count: run("BitShift", x, count, direction="LEFT"),
    "bitwise_right_shift": lambda x, count: run("BitShift", x, count, direction="RIGHT"),
    "clip": _clip,
    "masked_fill": composite(lambda x, mask, *, value: run("Where", mask, like(x, value), x)),
    "cast": cast,
    "add_scalar": lambda x, *, value: run("Add", x, like(x, value)),
    "subtract_scalar": lambda x, *, value: run("Sub", x, like(x, value)),
    "multiply_scalar": lambda x, *, value: run("Mul", x, like(x, value)),
    "divide_scalar": _divide_scalar,
    "pow_scalar": lambda x, *, exponent: run("Pow", x, like(x, exponent)),
    "add_n": _add_n,
}
