"""Reductions, scans, sorting and losses."""

from functools import partial
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import Result, Tensor, Translations, only, run, several


def _in_own_dtype(op: str, x: Tensor) -> dict[str, str]:
    """The catalogue widens a total of integers."""
    is_total = op.removeprefix("cumulative_") in ("sum", "prod")
    return {"dtype": x.dtype.name} if is_total and x.dtype.kind in "iu" else {}


def _reduce(
    op: str,
    x: Tensor,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
    **attrs: Any,
) -> Result:
    listed = [] if axes is None else np.ravel(axes).tolist()
    axis = listed if listed or noop_with_empty_axes else None
    only(op not in ("max", "min") or all(x.shape), "the catalogue has no extreme of nothing")
    return run(op, x, axis=axis, keepdims=bool(keepdims), **_in_own_dtype(op, x), **attrs)


def _position(
    op: str, x: Array, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Result:
    if not select_last_index:
        return run(op, x, axis=axis, keepdims=bool(keepdims))
    from_end = run(op, np.flip(x, axis), axis=axis, keepdims=bool(keepdims))
    return run("subtract", np.array(x.shape[axis] - 1, np.int64), from_end)


def _scan(op: str, x: Array, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Result:
    ways = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
    return run(op, x, axis=np.asarray(axis).item(), **ways, **_in_own_dtype(op, x))


def _top_k(
    x: Array, k: Array, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> list[Result]:
    only(sorted, "its order is open")
    return several(2, "topk", x, k=k.item(), axis=axis, largest=bool(largest))


def _unique(x: Array, *, sorted: int = 1, axis: int | None = None) -> list[Result]:
    only(sorted and (axis is None or x.ndim == 1), "it is unsorted, or of slices")
    return several(4, "unique_all", x.ravel())


def _nonzero(x: Array) -> Result:
    only(x.ndim, "its input is a scalar")
    return run("argwhere", x).transpose([1, 0])


def _cross_entropy(x: Array, *others: Array, **attrs: Any) -> tuple[Result, Result]:
    return run("cross_entropy", x, *others, **attrs), run("log_softmax", x, axis=1)


NODES: Translations = {
    "ArgMax": partial(_position, "argmax"),
    "ArgMin": partial(_position, "argmin"),
    "CumProd": partial(_scan, "cumulative_prod"),
    "CumSum": partial(_scan, "cumulative_sum"),
    "LogCumSumExp": partial(run, "logcumsumexp"),
    "NegativeLogLikelihoodLoss": partial(run, "nll_loss"),
    "NonZero": _nonzero,
    "ReduceL1": partial(_reduce, "vector_norm", ord=1),
    "ReduceL2": partial(_reduce, "vector_norm", ord=2),
    "ReduceLogSum": lambda *inputs, **attrs: run("log", _reduce("sum", *inputs, **attrs)),
    "ReduceLogSumExp": partial(_reduce, "logsumexp"),
    "ReduceMax": partial(_reduce, "max"),
    "ReduceMean": partial(_reduce, "mean"),
    "ReduceMin": partial(_reduce, "min"),
    "ReduceProd": partial(_reduce, "prod"),
    "ReduceSum": partial(_reduce, "sum"),
    "ReduceSumSquare": lambda x, *axes, **attrs: _reduce("sum", run("square", x), *axes, **attrs),
    "SoftmaxCrossEntropyLoss": _cross_entropy,
    "TopK": _top_k,
    "Unique": _unique,
}
