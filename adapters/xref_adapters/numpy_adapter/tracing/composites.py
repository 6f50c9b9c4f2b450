"""NumPy's functions that are followed as calls of its other functions."""

from collections.abc import Callable
from functools import cache, reduce
from types import FunctionType
from typing import Any

import numpy as np

from xref_adapters.numpy_adapter.tracing.stand_in import real

# NumPy's own Python code for these runs on the stand-ins.
WRITTEN_IN_NUMPY = """
    append array_equal array_split atleast_1d atleast_2d atleast_3d average column_stack diff dsplit
    dstack fliplr flipud hsplit hstack isneginf isposinf ix_ matrix_transpose meshgrid
    put_along_axis rot90 split stack trapezoid unstack vsplit vstack linalg.matrix_transpose
    linalg.multi_dot
""".split()  # noqa: SIM905
# Marks the globals of code whose calls of np.zeros and the like are followed.
FOLLOWED = "__xref_followed__"


def followed_into(function: Any) -> Callable[..., Any]:
    """The function's code, among globals in which `asarray` and the like know stand-ins."""
    implementation = getattr(function, "_implementation", None) or function.__wrapped__
    return _overlay(implementation)  # type: ignore[no-any-return]


@cache
def _overlay(function: FunctionType) -> Any:
    names = {**function.__globals__, FOLLOWED: True}
    for name, value in function.__globals__.items():
        if name in ("array", "asarray", "asanyarray", "arange", "empty", "zeros", "ones"):
            names[name] = _late(name)
        elif isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            names[name] = _among(names, value)
    return _among(names, function)


def _late(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(np, name)(*args, **kwargs)


def _among(names: dict[str, Any], function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _where(condition: Any, *choices: Any) -> Any:
    return NotImplemented if choices else np.nonzero(condition)


def _nan_to_num(x: Any, copy: Any = True, *args: Any, **kwargs: Any) -> Any:
    if copy:
        return NotImplemented
    x[...] = np.nan_to_num(x, True, *args, **kwargs)
    return x


def _copyto(dst: Any, src: Any, casting: Any = None, where: Any = True) -> None:
    dst[...] = src if where is True else np.where(where, src, dst)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    pairs = [*zip(condlist, choicelist, strict=True)][::-1]
    chosen = reduce(lambda rest, pair: np.where(pair[0], pair[1], rest), pairs, default)
    return chosen.astype(np.select(*real((condlist, choicelist, default))).dtype)


def _trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype)


def _fill_diagonal(a: Any, val: Any) -> None:
    a[(np.arange(min(a.shape)),) * a.ndim] = val


def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = np.array(a), np.array(v)
    if len(v) > len(a):
        return np.conj(_correlate(v, a, mode))[::-1]
    size = len(v)
    widths: Any = {"valid": 0, "same": (size // 2, (size - 1) // 2), "full": size - 1}[mode]
    return np.lib.stride_tricks.sliding_window_view(np.pad(a, widths), size) @ np.conj(v)


def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = (v, a) if len(v) > len(a) else (a, v)
    return _correlate(a, np.conj(np.array(v))[::-1], mode)


def _broadcast_arrays(*args: Any, subok: Any = False) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(np.broadcast_to(x, shape) for x in args)


def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    removed = obj if isinstance(obj, slice) else np.asarray(obj).tolist()
    kept = np.delete(np.arange(np.size(arr, axis)), removed)
    return np.take(arr, kept, axis)


def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    rows = np.moveaxis(arr, axis, -1)
    results = np.stack([func1d(row, *args, **kwargs) for row in rows.reshape(-1, rows.shape[-1])])
    results = results.reshape(rows.shape[:-1] + results.shape[1:])
    new = range(rows.ndim - 1, results.ndim)
    return np.moveaxis(results, new, [axis % rows.ndim + n for n in range(len(new))])


# One that gives NotImplemented leaves the call to the rule of the same name.
COMPOSITES: dict[str, Callable[..., Any]] = {
    "shape": lambda a: a.shape,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "where": _where,
    "nan_to_num": _nan_to_num,
    "copyto": _copyto,
    "select": _select,
    "trace": _trace,
    "fill_diagonal": _fill_diagonal,
    "broadcast_arrays": _broadcast_arrays,
    "correlate": _correlate,
    "convolve": _convolve,
    "nancumsum": lambda a, *args, **kwargs: np.where(a == a, a, 0).cumsum(*args, **kwargs),
    "delete": _delete,
    "apply_along_axis": _apply_along_axis,
    "polyval": lambda p, x: reduce(lambda y, c: y * x + c, np.array(p), np.zeros_like(x)),
    "flatnonzero": lambda a: np.nonzero(np.ravel(a))[0],
    "argwhere": lambda a: np.stack(np.nonzero(a), 1),
    "allclose": lambda *args, **kwargs: bool(np.isclose(*args, **kwargs).all()),
    "ptp": lambda a, *args, **kwargs: np.max(a, *args, **kwargs) - np.min(a, *args, **kwargs),
}
