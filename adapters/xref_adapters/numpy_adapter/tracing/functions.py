"""The rules for NumPy's functions, by name. Their parameters have NumPy's names and order."""

import math
from functools import partial
from typing import Any

import numpy as np

from xref.base.arrays import dtype_of
from xref.base.graph import Symbol
from xref_adapters.common.tracing import Unsupported, is_inexact
from xref_adapters.numpy_adapter.tracing import linalg, reductions
from xref_adapters.numpy_adapter.tracing.stand_in import is_traced, real
from xref_adapters.numpy_adapter.tracing.step import NumpyStep, Rule, each, only, plain

# They read no element.
ABOUT_LAYOUT = (
    *("ndim", "result_type", "can_cast", "common_type", "iscomplexobj", "isrealobj"),
    *("may_share_memory", "shares_memory"),
)
_FROM_MATH = ("erf", "erfc", "gamma", "lgamma", "exp", "log", "sqrt", "tanh")


# Making and converting


def _converted(step: NumpyStep, a: Any, dtype: Any = None, *args: Any, **layout: Any) -> Symbol:
    return step.cast(a)


def _array(step: NumpyStep, object: Any, dtype: Any = None, **layout: Any) -> Symbol:
    return step.cast(object)


def _view(step: NumpyStep, x: Any, dtype: Any = None) -> Symbol:
    if x.dtype != step.dtype:
        raise Unsupported("to another dtype")
    return step.tensor(x)


def _full(
    step: NumpyStep, shape: Any, fill_value: Any, dtype: Any = None, order: Any = None, **_: Any
) -> Symbol:
    filled = step.graph.tensor(step.operand(fill_value), step.dtype, step.shape)
    return step.graph.broadcast(filled, step.shape)


def _filled(
    value: int, step: NumpyStep, shape: Any, dtype: Any = None, order: Any = None
) -> Symbol:
    step.results[0][...] = value  # np.empty's too, so that a trace repeats
    return _full(step, shape, value)


def _full_like(step: NumpyStep, a: Any, fill_value: Any, *args: Any, **layout: Any) -> Symbol:
    if is_traced(a):
        step.trace.read_size(a)
        step.prototype = a
    return _full(step, None, fill_value)


def _filled_like(value: int, step: NumpyStep, a: Any, *args: Any, **layout: Any) -> Symbol:
    step.results[0][...] = value
    return _full_like(step, a, value)


def _arange(step: NumpyStep, /, *args: Any, dtype: Any = None, **named: Any) -> Symbol:
    bounds = dict(zip(("start", "stop", "step"), args, strict=False)) | named
    if "stop" not in bounds:
        bounds["stop"] = bounds.pop("start")
    start, increment = plain(bounds.get("start", 0)), plain(bounds.get("step", 1))
    if not is_inexact(step.dtype) and (start % 1 or increment % 1):
        raise Unsupported("with fractions")
    # NumPy has counted the elements, and with fractions a count depends on the rounding.
    if start % 1 or increment % 1:
        scaled = step.graph.elementwise(
            "multiply", [step.graph.arange(*step.shape), increment], "float64"
        )
        return step.graph.elementwise("add", [scaled, start], "float64")
    stop = int(start + increment * step.shape[0])
    attrs = {"start": int(start), "stop": stop, "step": int(increment), "dtype": "int64"}
    return step.graph.op("arange", [], step.shape, "int64", **attrs)


def _linspace(
    step: NumpyStep,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    *,
    dtype: Any = None,
) -> Symbol:
    if len(step.shape) > 1 or "float" not in step.dtype:
        raise Unsupported("of arrays or of integers")
    ends = {"start": float(start), "stop": float(stop), "endpoint": bool(endpoint)}
    return step.emit("linspace", **ends, num=num, dtype=step.dtype)


def _eye(step: NumpyStep, N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Symbol:
    return step.emit("eye", n_rows=step.shape[0], n_cols=step.shape[1], k=k, dtype=step.dtype)


# Layout


def _reshape(step: NumpyStep, a: Any, shape: Any = None, order: str = "C", **named: Any) -> Symbol:
    only("order", order, "C")
    sizes = np.ravel(plain(named.get("newshape", shape))).astype(int).tolist()
    has_open_size = is_traced(a) and a.has_open_size and -1 in sizes
    return step.emit("reshape", step.tensor(a), shape=sizes if has_open_size else step.shape)


def _ravel(step: NumpyStep, a: Any, order: str = "C") -> Symbol:
    only("order", order, "C")
    return step.graph.flatten(step.tensor(a))


def _with_unit_axes(step: NumpyStep, a: Any, axis: Any = None) -> Symbol:
    """squeeze and expand_dims."""
    sizes = list(step.shape)
    if is_traced(a) and a.has_open_size:
        if sum(size != 1 for size in sizes) == 1 and axis is not None:
            sizes = [1 if size == 1 else -1 for size in sizes]
        else:
            step.trace.read_size(a)
    return step.emit("reshape", step.tensor(a), shape=sizes)


def _permuted(function: Any, step: NumpyStep, a: Any, *args: Any, **kwargs: Any) -> Symbol:
    # Axis n of this array has size n + 2, so its shape tells where each axis went.
    marked = np.broadcast_to(0, range(2, np.ndim(real(a)) + 2))
    shape = function(marked, *plain(args), **plain(kwargs)).shape
    return step.graph.permute(step.tensor(a), [size - 2 for size in shape])


def _broadcast_to(step: NumpyStep, array: Any, shape: Any, subok: Any = False) -> Symbol:
    return step.graph.broadcast(step.tensor(array), step.shape)


def _concatenate(
    step: NumpyStep, arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: Any = None
) -> Symbol:
    if is_traced(arrays):
        step.operand(arrays)
    tensors = [*map(step.cast, arrays)]
    if axis is None:
        return step.graph.concat([*map(step.graph.flatten, tensors)], 0)
    return step.graph.concat(tensors, int(axis))


def _like_operator(op: str, *names: str, **defaults: Any) -> Rule:
    """For a function of one array. `names` has NumPy's parameters, as "theirs=ours" if renamed."""
    ours = {name.partition("=")[0]: name.rpartition("=")[2] for name in names}

    def rule(step: NumpyStep, x: Any, /, *args: Any, **kwargs: Any) -> Symbol:
        given = dict(zip(ours, args, strict=False)) | kwargs
        if len(args) > len(ours) or not given.keys() <= ours.keys():
            raise Unsupported("with these arguments")
        attrs = defaults | {ours[name]: value for name, value in given.items()}
        return step.emit(op, step.cast(x), **attrs)

    return rule


def _tile(step: NumpyStep, A: Any, reps: Any) -> Symbol:
    return step.emit("tile", step.tensor(A), repetitions=np.ravel(plain(reps)))


def _triangle(op: str, step: NumpyStep, m: Any, k: Any = 0) -> Symbol:
    return step.emit(op, step.graph.broadcast(step.tensor(m), step.shape), k=k)


def _pad(
    step: NumpyStep, array: Any, pad_width: Any, mode: Any = "constant", **options: Any
) -> Symbol:
    only("mode", mode, "constant", "edge", "reflect", "symmetric", "wrap")
    only("reflect_type", options.get("reflect_type", "even"), "even")
    x = step.tensor(array)
    widths = np.broadcast_to(plain(pad_width), (len(x.shape), 2)).tolist()
    if mode != "constant":
        for axis, width in enumerate(widths):
            if any(width):
                places = np.pad(np.arange(x.shape[axis]), width, mode)
                x = step.graph.take(x, step.index(places), axis)
        return x
    value = options.get("constant_values", 0)
    if np.ndim(real(value)):
        raise Unsupported("with several constant_values")
    return step.graph.pad(x, widths, step.operand(value))


def _windows(step: NumpyStep, x: Any, window_shape: Any, axis: Any = None, **flags: Any) -> Symbol:
    counted = np.arange(x.size).reshape(x.shape)
    places = np.lib.stride_tricks.sliding_window_view(counted, plain(window_shape), plain(axis))
    return step.graph.take(step.graph.flatten(step.tensor(x)), step.index(places.copy()))


# Elementwise


def _where(step: NumpyStep, condition: Any, x: Any, y: Any) -> Symbol:
    return step.graph.where(step.tensor(condition), step.operand(x), step.operand(y), step.dtype)


def _clip(step: NumpyStep, a: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Symbol:
    if not named.keys() <= {"min", "max"}:
        raise Unsupported(f"with {', '.join(named)}")
    bounds = [
        x if x is None else step.operand(x)
        for x in (named.get("min", a_min), named.get("max", a_max))
    ]
    if bounds == [None, None]:
        return step.cast(a)
    tensors = [step.graph.cast(x, step.dtype) if isinstance(x, Symbol) else None for x in bounds]
    low, high = (None if isinstance(x, Symbol) else x for x in bounds)
    return step.emit("clip", step.cast(a), *tensors, min=low, max=high)


def _part(op: str, step: NumpyStep, val: Any) -> Symbol:
    x = step.tensor(val)
    if x.dtype.startswith("complex"):
        return step.emit(op, x)
    return x if op == "real" else _full(step, None, 0)


def _angle(step: NumpyStep, z: Any) -> Symbol:
    x = step.tensor(z)
    return step.emit("angle", x if is_inexact(x.dtype) else step.cast(z))


def _nan_to_num(step: NumpyStep, x: Any, copy: Any = True, nan: Any = 0.0, **limits: Any) -> Symbol:
    return step.emit("nan_to_num", step.tensor(x), nan=nan, **limits)


def _isclose(
    step: NumpyStep, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False
) -> Symbol:
    dtype = dtype_of(np.subtract(real(a), np.multiply(real(b), 1.0)))
    x, y = step.tensor(a, dtype), step.tensor(b, dtype)
    return step.emit("isclose", x, y, rtol=rtol, atol=atol, equal_nan=equal_nan)


def _vectorized(step: NumpyStep, vectorized: Any, x: Any) -> Symbol:
    """np.vectorize(math.erf) is the usual way to do without SciPy."""
    name = getattr(vectorized.pyfunc, "__name__", "")
    if name not in _FROM_MATH or vectorized.pyfunc is not getattr(math, name):
        raise Unsupported(f"of {name}")
    return step.graph.elementwise(name, [step.tensor(x)], "float64")


RULES: dict[str, Rule] = {
    **dict.fromkeys(("astype", "copy", "asarray", "asanyarray"), _converted),
    **dict.fromkeys(("ascontiguousarray", "asfortranarray"), _converted),
    "array": _array,
    "view": _view,
    "full": _full,
    "full_like": _full_like,
    **{name: partial(_filled, int(name == "ones")) for name in ("zeros", "empty", "ones")},
    **{f"{n}_like": partial(_filled_like, int(n == "ones")) for n in ("zeros", "empty", "ones")},
    "arange": _arange,
    "linspace": _linspace,
    "eye": _eye,
    "identity": lambda step, n, dtype=None: _eye(step, n),
    "reshape": _reshape,
    "ravel": _ravel,
    "squeeze": _with_unit_axes,
    "expand_dims": _with_unit_axes,
    **{
        name: partial(_permuted, getattr(np, name))
        for name in ("transpose", "swapaxes", "moveaxis", "rollaxis")
    },
    "broadcast_to": _broadcast_to,
    "concatenate": _concatenate,
    "flip": _like_operator("flip", "axis"),
    "roll": _like_operator("roll", "shift", "axis"),
    "repeat": _like_operator("repeat", "repeats", "axis"),
    "diag": _like_operator("diag", "k=offset"),
    "diagflat": _like_operator("diagflat", "k=offset"),
    "diagonal": _like_operator("diagonal", "offset", "axis1", "axis2", axis1=0, axis2=1),
    "tile": _tile,
    **each(_triangle, "tril triu"),
    "pad": _pad,
    "sliding_window_view": _windows,
    "where": _where,
    "clip": _clip,
    **each(_part, "real imag"),
    "angle": _angle,
    **dict.fromkeys(("round", "around"), _like_operator("round", "decimals")),
    "fix": _like_operator("trunc"),
    "sinc": _like_operator("sinc"),
    "i0": _like_operator("i0"),
    "nan_to_num": _nan_to_num,
    "isclose": _isclose,
    "vectorize.__call__": _vectorized,
    **reductions.RULES,
    **linalg.RULES,
    **{f"fft.{name}": _like_operator(name, "axes") for name in ("fftshift", "ifftshift")},
}
