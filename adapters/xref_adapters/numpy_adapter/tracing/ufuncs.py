"""The ufuncs of NumPy and of scipy.special, and their methods."""

import sys
from functools import cache, partial
from typing import Any

import numpy as np

from xref.base.arrays import dtype_of
from xref.base.graph import Symbol
from xref_adapters.common.tracing import Unsupported, is_inexact
from xref_adapters.numpy_adapter.tracing import reductions
from xref_adapters.numpy_adapter.tracing.stand_in import real
from xref_adapters.numpy_adapter.tracing.step import NumpyStep, Rule, only


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


# Their operands are cast to the dtype of the result.
_ARITHMETIC = {
    **_same("""
        add subtract multiply divide floor_divide remainder fmod negative positive sign square
        reciprocal sqrt cbrt exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 sin cos tan
        sinh cosh tanh hypot deg2rad rad2deg floor ceil trunc maximum minimum fmax fmin copysign
        nextafter heaviside gcd lcm bitwise_and bitwise_or bitwise_xor
        logical_and logical_or logical_xor logical_not
    """),
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "power": "pow",
    "float_power": "pow",
    "fabs": "abs",
    "rint": "round",
    "radians": "deg2rad",
    "degrees": "rad2deg",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
}
_SPECIAL = {
    **_same("""
        beta betainc betaln cbrt dawsn entr erf erfc erfcinv erfcx erfinv exp1 exp10 exp2 expi expm1
        gamma i0 i0e i1 i1e log1p log_ndtr logit ndtr ndtri spence xlog1py xlogy
    """),
    **{name: f"bessel_{name}" for name in ("j0", "j1", "y0", "y1")},
    **{name: f"modified_bessel_{name}" for name in ("k0", "k1")},
    **{f"{name}e": f"scaled_modified_bessel_{name}" for name in ("k0", "k1")},
    "expit": "sigmoid",
    "log_expit": "logsigmoid",
    "gammaln": "lgamma",
    "psi": "digamma",
    "gammainc": "igamma",
    "gammaincc": "igammac",
}
_COMPARISONS = _same("equal not_equal less less_equal greater greater_equal")
# Their one operand keeps its dtype.
_UNCAST = {**_same("isfinite isinf isnan signbit"), "absolute": "abs"}
_WHOLE_IS_UNCHANGED = ("floor", "ceil", "trunc", "conj")
_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "fmax": "nanmax",
    "fmin": "nanmin",
    "logical_and": "all",
    "logical_or": "any",
    "logaddexp": "logsumexp",
}


def name_of(function: Any) -> str | None:
    """Of a ufunc's method, such as "add.reduce"."""
    ufunc = getattr(function, "__self__", None)
    return f"{ufunc.__name__}.{function.__name__}" if isinstance(ufunc, np.ufunc) else None


def _operator(ufunc: Any) -> str | None:
    name = ufunc.__name__
    if getattr(np, name, None) is ufunc:
        return _ARITHMETIC.get(name) or _COMPARISONS.get(name) or _UNCAST.get(name)
    is_special = getattr(sys.modules.get("scipy.special"), name, None) is ufunc
    return _SPECIAL.get(name) if is_special else None


def _common_dtype(x: Any, y: Any) -> str:
    """That in which NumPy compares them."""
    x, y = real((x, y))
    if any(type(n) is int for n in (x, y)) and np.result_type(x, y).kind in "biu":
        return "uint64" if np.result_type(x, y) == np.uint64 else "int64"  # it need not fit
    return dtype_of(np.add(_emptied(x), _emptied(y)))


def _emptied(x: Any) -> Any:
    return np.asarray(x).flat[:0] if np.ndim(x) else x


def _elementwise(
    op: str, step: NumpyStep, *args: Any, dtype: Any = None, casting: Any = None
) -> Symbol:
    graph, operands = step.graph, [*map(step.operand, args)]
    if op in _COMPARISONS:
        return graph.elementwise(op, operands, _common_dtype(*args), "bool")
    if op in _UNCAST.values() and dtype is None:
        x = step.tensor(args[0])
        if x.dtype == "bool" and op == "abs":
            return x
        x = x if is_inexact(x.dtype) or op == "abs" else graph.cast(x, "float64")
        return step.emit(op, x)
    if not is_inexact(step.dtype):
        if op in _WHOLE_IS_UNCHANGED:
            return step.cast(args[0])
        if op in ("reciprocal", "heaviside"):
            raise Unsupported("of integers")
    return graph.elementwise(op, operands, step.dtype)


def _outer(op: str, step: NumpyStep, x: Any, y: Any) -> Symbol:
    column = step.trace.call(np.reshape, (x, np.shape(real(x)) + (1,) * np.ndim(real(y))), {})
    step.operand(x)
    return _elementwise(op, step, column, y)


def _reduce(
    op: str, step: NumpyStep, x: Any, axis: Any = 0, dtype: Any = None, **options: Any
) -> Symbol:
    return reductions.reduction(op, step, x, axis, dtype, **options)


def _accumulate(name: str, step: NumpyStep, x: Any, axis: Any = 0, dtype: Any = None) -> Symbol:
    x, axis = step.cast(x), int(axis)
    if name in ("maximum", "minimum"):
        results = [(step.shape, step.dtype), (step.shape, "int64")]
        return step.graph.call(f"cum{name[:3]}", [x], {"axis": axis}, *results)[0]
    only("the ufunc", name, "add", "multiply", "logaddexp")
    op = {"add": "cumulative_sum", "multiply": "cumulative_prod"}.get(name, "logcumsumexp")
    return step.emit(op, x, axis=axis)


def _modf(step: NumpyStep, x: Any) -> list[Symbol]:
    return [step.emit(op, step.cast(x)) for op in ("frac", "trunc")]


def _divmod(step: NumpyStep, x: Any, y: Any) -> list[Symbol]:
    return [_elementwise(op, step, x, y) for op in ("floor_divide", "remainder")]


_METHODS: dict[str, Rule] = {"__call__": _elementwise, "outer": _outer, "accumulate": _accumulate}
_OTHERS: dict[Any, Rule] = {
    np.modf: _modf,
    np.divmod: _divmod,
    np.frexp: lambda step, x: step.emit_all("frexp", step.cast(x)),
    np.ldexp: lambda step, x, n: step.emit("ldexp", step.cast(x), step.index(n)),
}


def rule_for(function: Any) -> Rule | None:
    if isinstance(function, np.ufunc):
        return _rule_for(function, "__call__")
    return _rule_for(function.__self__, function.__name__) if name_of(function) else None


@cache
def _rule_for(ufunc: Any, method: str) -> Rule | None:
    if not (op := _operator(ufunc)):
        return _OTHERS.get(ufunc) if method == "__call__" else None
    if method == "reduce":
        return partial(_reduce, _REDUCTIONS[op]) if op in _REDUCTIONS else None
    return partial(_METHODS[method], op) if method in _METHODS else None
