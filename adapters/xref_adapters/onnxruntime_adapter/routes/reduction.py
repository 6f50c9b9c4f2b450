from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.attributes import listed
from xref_adapters.onnxruntime_adapter.session import cast, ints, reshape, run


def _reduce(op_type: str, x: Any, axis: Any, keepdims: bool) -> Any:
    return run(op_type, x, ints(listed(axis)), keepdims=keepdims, noop_with_empty_axes=axis == [])


def _along(op_type: str) -> Compute:
    return lambda x, *, axis, keepdims: _reduce(op_type, x, axis, keepdims)


def _summand(x: Any, dtype: str | None) -> Any:
    """x in the result's dtype, as a node's output always has its input's."""
    wide = {"b": "int64", "i": "int64", "u": "uint64"}.get(x.dtype.kind, x.dtype)
    return x if x.dtype == np.dtype(dtype or wide) else cast(x, dtype or wide)


def _total(op_type: str) -> Compute:
    return lambda x, *, axis, keepdims, dtype=None: _reduce(
        op_type, _summand(x, dtype), axis, keepdims
    )


def _of_truths(op_type: str) -> Compute:
    return lambda x, *, axis, keepdims: _reduce(op_type, cast(x, bool), axis, keepdims)


def _position(op_type: str) -> Compute:
    def route(x: Any, *, axis: int | None, keepdims: bool) -> Any:
        if axis is not None:
            return run(op_type, x, axis=axis, keepdims=keepdims)
        return reshape(run(op_type, reshape(x, [x.size])), [1] * x.ndim * keepdims)

    return route


def _vector_norm(x: Any, *, axis: Any, keepdims: bool, ord: float) -> Any:
    need(ord in (1, 2))
    return _reduce(f"ReduceL{ord:.0f}", x, axis, keepdims)


def _cumulative_sum(
    x: Any, *, axis: int | None, include_initial: bool, dtype: str | None = None, **way: bool
) -> Any:
    need(not include_initial and (axis is not None or x.ndim == 1))
    return run("CumSum", _summand(x, dtype), ints(axis or 0), **way)


BINDINGS: Bindings = {
    "sum": _total("ReduceSum"),
    "prod": _total("ReduceProd"),
    "mean": _along("ReduceMean"),
    "max": _along("ReduceMax"),
    "min": _along("ReduceMin"),
    "all": _of_truths("ReduceMin"),
    "any": _of_truths("ReduceMax"),
    "logsumexp": _along("ReduceLogSumExp"),
    "vector_norm": _vector_norm,
    "argmax": _position("ArgMax"),
    "argmin": _position("ArgMin"),
    "cumulative_sum": _cumulative_sum,
    "nonzero": lambda x: list(run("NonZero", x)),
    "topk": lambda x, *, k, **attrs: run("TopK", x, ints([k]), outputs=2, **attrs),
}
