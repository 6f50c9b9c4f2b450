"""The rules for NumPy's functions, by name. Their parameters have NumPy's names and order."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from xref.base.arrays import dtype_of
from xref.base.graph import Symbol
from xref_adapters.common.tracing import is_inexact
from xref_adapters.numpy_adapter.tracing import linalg
from xref_adapters.numpy_adapter.tracing.stand_in import is_traced, real
from xref_adapters.numpy_adapter.tracing.step import Rule, Step, Unsupported, only, plain

# They read no element.
ABOUT_LAYOUT = (
    *("ndim", "result_type", "can_cast", "common_type", "iscomplexobj", "isrealobj"),
    *("may_share_memory", "shares_memory"),
)
_FROM_MATH = ("erf", "erfc", "gamma", "lgamma", "exp", "log", "sqrt", "tanh")
# For each reduction: what joins its `initial` to it, and the value that changes nothing.
_JOINED_BY = {
    "sum": ("add", 0),
    "prod": ("multiply", 1),
    "max": ("maximum", -math.inf),
    "min": ("minimum", math.inf),
    "all": ("logical_and", True),
    "any": ("logical_or", False),
}


# Making and converting


def _converted(step: Step, a: Any, dtype: Any = None, *args: Any, **layout: Any) -> Symbol:
    return step.cast(a)


def _array(step: Step, object: Any, dtype: Any = None, **layout: Any) -> Symbol:
    return step.cast(object)


def _view(step: Step, x: Any, dtype: Any = None) -> Symbol:
    if x.dtype != step.dtype:
        raise Unsupported("to another dtype")
    return step.tensor(x)


def _full(
    step: Step, shape: Any, fill_value: Any, dtype: Any = None, order: Any = None, **_: Any
) -> Symbol:
    filled = step.graph.tensor(step.operand(fill_value), step.dtype, step.shape)
    return step.graph.broadcast(filled, step.shape)


def _filled(value: int, step: Step, shape: Any, dtype: Any = None, order: Any = None) -> Symbol:
    step.results[0][...] = value  # np.empty's too, so that a trace repeats
    return _full(step, shape, value)


def _full_like(step: Step, a: Any, fill_value: Any, *args: Any, **layout: Any) -> Symbol:
    if is_traced(a):
        step.trace.read_size(a)
        step.prototype = a
    return _full(step, None, fill_value)


def _filled_like(value: int, step: Step, a: Any, *args: Any, **layout: Any) -> Symbol:
    step.results[0][...] = value
    return _full_like(step, a, value)


def _arange(step: Step, /, *args: Any, dtype: Any = None, **named: Any) -> Symbol:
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
    step: Step, start: Any, stop: Any, num: Any = 50, endpoint: Any = True, *, dtype: Any = None
) -> Symbol:
    if len(step.shape) > 1 or "float" not in step.dtype:
        raise Unsupported("of arrays or of integers")
    ends = {"start": float(start), "stop": float(stop), "endpoint": bool(endpoint)}
    return step.emit("linspace", **ends, num=num, dtype=step.dtype)


def _eye(step: Step, N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Symbol:
    return step.emit("eye", n_rows=step.shape[0], n_cols=step.shape[1], k=k, dtype=step.dtype)


# Layout


def _reshape(step: Step, a: Any, shape: Any = None, order: str = "C", **named: Any) -> Symbol:
    only("order", order, "C")
    sizes = np.ravel(plain(named.get("newshape", shape))).astype(int).tolist()
    has_open_size = is_traced(a) and a.has_open_size and -1 in sizes
    return step.emit("reshape", step.tensor(a), shape=sizes if has_open_size else step.shape)


def _ravel(step: Step, a: Any, order: str = "C") -> Symbol:
    only("order", order, "C")
    return step.graph.flatten(step.tensor(a))


def _with_unit_axes(step: Step, a: Any, axis: Any = None) -> Symbol:
    """squeeze and expand_dims."""
    sizes = list(step.shape)
    if is_traced(a) and a.has_open_size:
        if sum(size != 1 for size in sizes) == 1 and axis is not None:
            sizes = [1 if size == 1 else -1 for size in sizes]
        else:
            step.trace.read_size(a)
    return step.emit("reshape", step.tensor(a), shape=sizes)


def _permuted(function: Any, step: Step, a: Any, *args: Any, **kwargs: Any) -> Symbol:
    # Axis n of this array has size n + 2, so its shape tells where each axis went.
    marked = np.broadcast_to(0, range(2, np.ndim(real(a)) + 2))
    shape = function(marked, *plain(args), **plain(kwargs)).shape
    return step.graph.permute(step.tensor(a), [size - 2 for size in shape])


def _broadcast_to(step: Step, array: Any, shape: Any, subok: Any = False) -> Symbol:
    return step.graph.broadcast(step.tensor(array), step.shape)


def _concatenate(
    step: Step, arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: Any = None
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

    def rule(step: Step, x: Any, /, *args: Any, **kwargs: Any) -> Symbol:
        given = dict(zip(ours, args, strict=False)) | kwargs
        if len(args) > len(ours) or not given.keys() <= ours.keys():
            raise Unsupported("with these arguments")
        attrs = defaults | {ours[name]: value for name, value in given.items()}
        return step.emit(op, step.cast(x), **attrs)

    return rule


def _tile(step: Step, A: Any, reps: Any) -> Symbol:
    return step.emit("tile", step.tensor(A), repetitions=np.ravel(plain(reps)))


def _triangle(op: str, step: Step, m: Any, k: Any = 0) -> Symbol:
    return step.emit(op, step.graph.broadcast(step.tensor(m), step.shape), k=k)


def _pad(step: Step, array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Symbol:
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


def _windows(step: Step, x: Any, window_shape: Any, axis: Any = None, **flags: Any) -> Symbol:
    counted = np.arange(x.size).reshape(x.shape)
    places = np.lib.stride_tricks.sliding_window_view(counted, plain(window_shape), plain(axis))
    return step.graph.take(step.graph.flatten(step.tensor(x)), step.index(places.copy()))


# Elementwise


def _where(step: Step, condition: Any, x: Any, y: Any) -> Symbol:
    return step.graph.where(step.tensor(condition), step.operand(x), step.operand(y), step.dtype)


def _clip(step: Step, a: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Symbol:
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


def _part(op: str, step: Step, val: Any) -> Symbol:
    x = step.tensor(val)
    if x.dtype.startswith("complex"):
        return step.emit(op, x)
    return x if op == "real" else _full(step, None, 0)


def _angle(step: Step, z: Any) -> Symbol:
    x = step.tensor(z)
    return step.emit("angle", x if is_inexact(x.dtype) else step.cast(z))


def _nan_to_num(step: Step, x: Any, copy: Any = True, nan: Any = 0.0, **limits: Any) -> Symbol:
    return step.emit("nan_to_num", step.tensor(x), nan=nan, **limits)


def _isclose(
    step: Step, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False
) -> Symbol:
    dtype = dtype_of(np.subtract(real(a), np.multiply(real(b), 1.0)))
    x, y = step.tensor(a, dtype), step.tensor(b, dtype)
    return step.emit("isclose", x, y, rtol=rtol, atol=atol, equal_nan=equal_nan)


def _vectorized(step: Step, vectorized: Any, x: Any) -> Symbol:
    """np.vectorize(math.erf) is the usual way to do without SciPy."""
    name = getattr(vectorized.pyfunc, "__name__", "")
    if name not in _FROM_MATH or vectorized.pyfunc is not getattr(math, name):
        raise Unsupported(f"of {name}")
    return step.graph.elementwise(name, [step.tensor(x)], "float64")


# Reductions


def _axes(axis: Any, keepdims: Any) -> dict[str, Any]:
    return {"axis": plain(axis), "keepdims": bool(keepdims)}


def reduction(
    op: str,
    step: Step,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Symbol:
    graph, x = step.graph, step.cast(a)
    if not is_inexact(x.dtype):
        op = op.removeprefix("nan")
        if op == "mean":
            raise Unsupported("in an integer dtype")
    if op not in _JOINED_BY and (initial is not None or where is not True):
        raise Unsupported("with initial or where")
    if where is not True:
        neutral = step.operand(initial) if op in ("max", "min") else _JOINED_BY[op][1]
        x = graph.where(step.tensor(where), x, neutral, x.dtype)
    if initial is not None and 0 in x.shape:
        return _full(step, None, initial)
    op = {"sum": "any", "prod": "all"}.get(op, op) if x.dtype == "bool" else op
    x = x if plain(axis) == [] else step.emit(op, x, **_axes(axis, keepdims))
    if initial is None or (not is_traced(initial) and initial == _JOINED_BY[op][1]):
        return x
    return graph.elementwise(_JOINED_BY[op][0], [x, step.operand(initial)], x.dtype)


def _spread(
    op: str,
    step: Step,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    correction: Any = None,
) -> Symbol:
    x = step.tensor(a) if np.iscomplexobj(real(a)) else step.cast(a)
    correction = ddof if correction is None else correction
    return step.emit(op, x, **_axes(axis, keepdims), correction=correction)


def _uncast(op: str, step: Step, a: Any, axis: Any = None, *, keepdims: Any = False) -> Symbol:
    x = step.tensor(a)
    x = step.graph.cast(x, "uint8") if x.dtype == "bool" and "arg" in op else x
    return step.emit(op, x, **_axes(axis, keepdims))


def _quantile(
    op: str,
    scale: int,
    step: Step,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: Any = False,
) -> Symbol:
    only("method", method, "linear", "lower", "higher", "nearest", "midpoint")
    x = step.cast(a) if is_inexact(step.dtype) else step.tensor(a, "float64")
    shape = step.shape[np.ndim(plain(q)) :]
    attrs = {**_axes(axis, keepdims), "interpolation": method}
    each = [
        step.graph.op(op, [x], shape, x.dtype, q=one / scale, **attrs)
        for one in np.ravel(plain(q)).tolist()
    ]
    return step.graph.concat([*map(step.graph.flatten, each)], 0) if each[1:] else each[0]


def _median(op: str, step: Step, a: Any, axis: Any = None, *, keepdims: Any = False) -> Symbol:
    return _quantile(op, 1, step, a, 0.5, axis, keepdims=keepdims)


def _scan(op: str, step: Step, a: Any, axis: Any = None, dtype: Any = None, **flags: Any) -> Symbol:
    x = step.graph.flatten(step.cast(a)) if axis is None else step.cast(a)
    return step.emit(op, x, axis=axis or 0, **flags)


def _softmax(op: str, step: Step, x: Any, axis: Any = None) -> Symbol:
    if isinstance(axis, tuple):
        raise Unsupported("over several axes")
    tensor = step.graph.flatten(step.cast(x)) if axis is None else step.cast(x)
    return step.graph.op(op, [tensor], tensor.shape, step.dtype, axis=plain(axis or 0))


def _logsumexp(step: Step, a: Any, axis: Any = None, *, keepdims: Any = False) -> Symbol:
    return reduction("logsumexp", step, a, axis, keepdims=keepdims)


# Sorting and searching


def _sort(
    op: str, step: Step, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None
) -> Symbol:
    x = step.graph.flatten(step.tensor(a)) if axis is None else step.tensor(a)
    return step.emit(op, x, axis=axis or 0, stable=bool(stable) or kind in ("stable", "mergesort"))


def _partition(op: str, step: Step, a: Any, kth: Any, axis: Any = -1) -> Symbol:
    """Sorted order is one of the partitions, and NumPy's own result is made to follow it."""
    step.results[0][...] = getattr(np, op)(real(a), plain(axis), kind="stable")
    return _sort(op, step, a, axis)


def _nonzero(step: Step, a: Any) -> Sequence[Symbol]:
    step.open_size(a)
    return step.emit_all("nonzero", step.tensor(a))


def _unique(
    step: Step,
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
) -> list[Symbol]:
    step.open_size(ar)
    x, size = step.tensor(ar), step.shape
    results = [(size, step.dtype), (size, "int64"), (x.shape, "int64"), (size, "int64")]
    outputs = step.graph.call("unique_all", [x], {}, *results)
    wanted = (True, return_index, return_inverse, return_counts)
    return [output for output, is_wanted in zip(outputs, wanted, strict=True) if is_wanted]


def _in_common(step: Step, *arrays: Any) -> list[Symbol]:
    dtype = np.result_type(*(np.asarray(real(x)).dtype for x in arrays)).name
    return [step.tensor(x, dtype) for x in arrays]


def _searchsorted(step: Step, a: Any, v: Any, side: str = "left", sorter: Any = None) -> Symbol:
    order = None if sorter is None else step.index(sorter)
    return step.emit("searchsorted", *_in_common(step, a, v), order, side=side)


def _isin(step: Step, element: Any, test_elements: Any, *, invert: Any = False) -> Symbol:
    return step.emit("isin", *_in_common(step, element, test_elements), invert=bool(invert))


def _bincount(step: Step, x: Any, weights: Any = None, minlength: Any = 0) -> Symbol:
    step.open_size(x)
    tensor = None if weights is None else step.cast(weights)
    return step.emit("bincount", step.index(x), tensor, minlength=minlength)


def _take(step: Step, a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Symbol:
    x, index = step.tensor(a), step.index(indices)
    size = np.size(real(a), plain(axis))
    if mode == "wrap":
        index = step.graph.elementwise("remainder", [index, size], "int64")
    if mode == "clip":
        index = step.graph.op(
            "clip", [index, None, None], index.shape, "int64", min=0, max=size - 1
        )
    return step.emit("take", x, index, axis=axis)


def _take_along_axis(step: Step, arr: Any, indices: Any, axis: Any = -1) -> Symbol:
    x = step.graph.flatten(step.tensor(arr)) if axis is None else step.tensor(arr)
    return step.emit("take_along_axis", x, step.index(indices), axis=axis or 0)


def _each(rule: Any, names: str) -> dict[str, Rule]:
    """A name may be followed by the operator's, as in "amax=max"."""
    pairs = (name.partition("=") for name in names.split())
    return {name: partial(rule, op or name) for name, _, op in pairs}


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
    **_each(_triangle, "tril triu"),
    "pad": _pad,
    "sliding_window_view": _windows,
    "where": _where,
    "clip": _clip,
    **_each(_part, "real imag"),
    "angle": _angle,
    **dict.fromkeys(("round", "around"), _like_operator("round", "decimals")),
    "fix": _like_operator("trunc"),
    "sinc": _like_operator("sinc"),
    "i0": _like_operator("i0"),
    "nan_to_num": _nan_to_num,
    "isclose": _isclose,
    "vectorize.__call__": _vectorized,
    **_each(reduction, "sum prod mean max min amax=max amin=min all any"),
    **_each(reduction, "nansum nanprod nanmean nanmax nanmin"),
    **_each(_spread, "var std nanvar nanstd"),
    **_each(_uncast, "argmax argmin nanargmax nanargmin count_nonzero"),
    **_each(_median, "median=quantile nanmedian=nanquantile"),
    **{f"{nan}quantile": partial(_quantile, f"{nan}quantile", 1) for nan in ("", "nan")},
    **{f"{nan}percentile": partial(_quantile, f"{nan}quantile", 100) for nan in ("", "nan")},
    **_each(_scan, "cumsum=cumulative_sum cumprod=cumulative_prod cumulative_sum cumulative_prod"),
    **_each(_softmax, "special.softmax=softmax special.log_softmax=log_softmax"),
    "special.logsumexp": _logsumexp,
    **_each(_sort, "sort argsort"),
    **_each(_partition, "partition=sort argpartition=argsort"),
    "nonzero": _nonzero,
    "unique": _unique,
    "searchsorted": _searchsorted,
    "isin": _isin,
    "bincount": _bincount,
    "take": _take,
    "take_along_axis": _take_along_axis,
    **linalg.RULES,
    **{f"fft.{name}": _like_operator(name, "axes") for name in ("fftshift", "ifftshift")},
}
