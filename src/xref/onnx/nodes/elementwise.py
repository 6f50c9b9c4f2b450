"""Arithmetic, comparisons and casts."""

from functools import partial, reduce
from typing import Any

import numpy as np
import onnx

from xref.base import dtypes
from xref.base.arrays import Array
from xref.onnx.steps import Result, Tensor, Translations, cast, only, run

_SAME_NAME = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Ceil
    Clip Cos Cosh Equal Exp Expm1 Floor Greater GreaterOrEqual IsNaN Less LessOrEqual Log Log1p Mul
    Neg Not Or Reciprocal Round Sign Sin Sinh Sqrt Sub Tan Tanh Where Xor
"""


def dtype_numbered(number: int) -> str:
    name = str(onnx.helper.tensor_dtype_to_np_dtype(number).name).replace("object", "string")
    only(name in dtypes.ALL, f"xref has no dtype {name}")
    return name


def _folded(op: str, *inputs: Any) -> Any:
    return reduce(partial(run, op), inputs)


def _sum(*inputs: Array) -> Result:
    return run("add_n", [*np.broadcast_arrays(*inputs)])


def _cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Result:
    dtype = dtype_numbered(to)
    options: dict[str, Any] = {"saturate": bool(saturate)} if dtype.startswith("float8") else {}
    options |= {"round_mode": round_mode} if dtype == "float8_e8m0fnu" else {}
    return run("cast", x, dtype=dtype, **options)


def _cast_like(x: Array, target: Array, **attributes: Any) -> Result:
    return _cast(x, to=onnx.helper.np_dtype_to_tensor_dtype(target.dtype), **attributes)


def _is_inf(x: Array, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    if detect_negative and detect_positive:
        return run("isinf", x)
    if detect_negative or detect_positive:
        return run("isneginf" if detect_negative else "isposinf", x)
    return np.zeros(x.shape, bool)


def _power(x: Array, y: Array) -> Tensor:
    """The result has the base's dtype."""
    with np.errstate(all="ignore"):
        exponent = y.astype(x.dtype)
    if y.dtype == x.dtype or (exponent.astype(np.float64) == y.astype(np.float64)).all():
        return run("pow", x, exponent)
    return cast(run("pow", x.astype(np.float64), y.astype(np.float64)), x.dtype)


def _shift(x: Array, count: Array, *, direction: str) -> Result:
    only((count >= 0).all(), "it shifts by a negative count")
    return run(f"bitwise_{direction.lower()}_shift", x, count)


def _dropout(
    x: Array, ratio: Array | None = None, training: Array | None = None, *, seed: int = 0
) -> tuple[Array, Array]:
    only(training is None or not training or (ratio is not None and not ratio), "it is random")
    return x, np.ones(x.shape, bool)


NODES: Translations = {
    **{node: partial(run, node) for node in _SAME_NAME.split()},
    "BitShift": _shift,
    "Cast": _cast,
    "CastLike": _cast_like,
    "Div": lambda x, y: run("truncate_divide" if x.dtype.kind in "iu" else "divide", x, y),
    "Dropout": _dropout,
    "IsInf": _is_inf,
    "Max": partial(_folded, "maximum"),
    "Mean": lambda *inputs: run("divide_scalar", _sum(*inputs), value=len(inputs)),
    "Min": partial(_folded, "minimum"),
    "Mod": lambda x, y, fmod=0: run("fmod" if fmod else "remainder", x, y),
    "Pow": _power,
    "Sum": _sum,
}
