from functools import reduce

import numpy as np
import onnx

from onnx_nodes import NotInCatalogue
from xref.base import dtypes

SAME_NAME = """
    Abs Acos Acosh And Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Ceil Clip
    Cos Cosh Equal Exp Floor Greater GreaterOrEqual IsNaN Less LessOrEqual Log Mul Neg Not Or
    Reciprocal Round Sign Sin Sinh Sqrt Sub Tan Where Xor
"""


def named(op):
    return lambda run, *inputs: run(op, *inputs)


def folded(op):
    return lambda run, *inputs: reduce(lambda x, y: run(op, x, y), inputs)


def cast(run, x, *, to, saturate=1, round_mode="up"):
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(to)).name
    options = {"saturate": bool(saturate)} if dtype.startswith("float8") else {}
    options |= {"round_mode": round_mode} if dtype == "float8_e8m0fnu" else {}
    result = run("cast", x, dtype=dtype, **options)
    if "int4" in dtype and x.dtype.name in dtypes.FLOATS:  # ONNX leaves what does not fit undefined
        low, high = dtypes.integer_range(dtype)
        return np.where((x >= low) & (x <= high), result.astype(int), None)
    return result


def cast_like(run, x, target, **attributes):
    return cast(run, x, to=onnx.helper.np_dtype_to_tensor_dtype(target.dtype), **attributes)


def divide(run, x, y):
    return run("truncate_divide" if x.dtype.kind in "iu" else "divide", x, y)


def is_inf(run, x, detect_negative=1, detect_positive=1):
    if detect_negative and detect_positive:
        return run("isinf", x)
    return run("isneginf" if detect_negative else "isposinf", x)


def power(run, x, y):
    """ONNX gives the result the base's dtype."""
    return run("cast", run("pow", x, y), dtype=x.dtype.name)


def shift(run, x, count, *, direction):
    if (count < 0).any():
        raise NotInCatalogue
    return run(f"bitwise_{direction.lower()}_shift", x, count)


NODES = {
    **{node: named(node) for node in SAME_NAME.split()},
    "BitShift": shift,
    "Cast": cast,
    "CastLike": cast_like,
    "Div": divide,
    "IsInf": is_inf,
    "Max": folded("maximum"),
    "Mean": lambda run, *xs: run("divide_scalar", run("add_n", list(xs)), value=len(xs)),
    "Min": folded("minimum"),
    "Mod": lambda run, x, y, fmod=0: run("fmod" if fmod else "remainder", x, y),
    "Pow": power,
    "Sum": lambda run, *inputs: run("add_n", list(inputs)),
}
