"""ONNX Runtime's routes for reductions, scans, sorts and searches."""

from typing import Any

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.attributes import listed
from xref_adapters.onnxruntime_adapter.session import cast, ints, on_truths, reshape, run


def reduced(op_type: str, x: Any, axis: Any, keepdims: bool) -> Any:
    return run(op_type, x, ints(listed(axis)), keepdims=keepdims, noop_with_empty_axes=axis == [])


def _along(op_type: str) -> Compute:
    return lambda x, *, axis, keepdims: reduced(op_type, x, axis, keepdims)


def _mean(x: Any, *, axis: Any, keepdims: bool) -> Any:
    result = reduced("ReduceMean", x, axis, keepdims)
    need(x.size or not result.size)  # ONNX leaves the mean of nothing undefined
    return result


def _totalling(compute: Compute) -> list[Compute | Route]:
    """A node's output always has its input's dtype."""

    def as_given(x: Any, *, dtype: str | None, **attrs: Any) -> Any:
        need(dtype in (None, x.dtype.name))
        return compute(x, **attrs)

    def after_cast(x: Any, *, dtype: str | None, **attrs: Any) -> Any:
        dtype = dtype or {"b": "int64", "i": "int64", "u": "uint64"}.get(x.dtype.kind)
        need(dtype not in (None, x.dtype.name))
        return compute(cast(x, dtype), **attrs)

    return [as_given, composite(after_cast, "casts to the result's dtype first")]


def _position(op_type: str) -> Compute:
    def route(x: Any, *, axis: int | None, keepdims: bool) -> Any:
        if axis is not None:
            return run(op_type, x, axis=axis, keepdims=keepdims)
        return reshape(run(op_type, reshape(x, [x.size])), [1] * x.ndim * keepdims)

    return route


def _vector_norm(x: Any, *, axis: Any, keepdims: bool, ord: float) -> Any:
    need(ord in (1, 2))
    return reduced(f"ReduceL{ord:.0f}", x, axis, keepdims)


def _cumulative_sum(x: Any, *, axis: int | None, include_initial: bool, **way: bool) -> Any:
    need(not include_initial and (axis is not None or x.ndim == 1))
    return run("CumSum", x, ints(axis or 0), **way)


def _nonzero(x: Any) -> Any:
    need(x.ndim)  # ONNX gives a scalar a meaning
    return list(run("NonZero", x))


BINDINGS: Bindings = {
    "sum": _totalling(_along("ReduceSum")),
    "prod": _totalling(_along("ReduceProd")),
    "mean": _mean,
    "max": _along("ReduceMax"),
    "min": _along("ReduceMin"),
    "all": on_truths(_along("ReduceMin")),
    "any": on_truths(_along("ReduceMax")),
    "vector_norm": _vector_norm,
    "argmax": _position("ArgMax"),
    "argmin": _position("ArgMin"),
    "cumulative_sum": _totalling(_cumulative_sum),
    "nonzero": _nonzero,
    "topk": lambda x, *, k, **attrs: run("TopK", x, ints([k]), outputs=2, **attrs),
}
