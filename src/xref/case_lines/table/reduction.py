"""Reductions, scans, sorts and searches."""

from typing import Any

from xref.case_lines.table.common import (
    Mapped,
    Rule,
    Rules,
    axes,
    each,
    listed,
    need,
    number,
    same_dtype,
    to,
)
from xref.case_lines.tensor import Tensor


def along(op: str, x: Tensor, axis: Any, keepdim: bool, **attrs: Any) -> Mapped:
    axis = axes(axis)
    if not x.ndim and axis is not None and set(listed(axis)) <= {0, -1}:
        axis = None  # Paddle gives a scalar one axis
    return to(op, x, axis=axis, keepdims=keepdim, **attrs)


def _reduction(op: str) -> Rule:
    return lambda x, axis=None, keepdim=False: along(op, x, axis, keepdim)


def _place_of(op: str) -> Rule:
    def rule(x: Tensor, axis: Any = None, keepdim: bool = False, dtype: str = "int64") -> Mapped:
        _check_index_dtype(dtype)
        return along(op, x, axis, keepdim)

    return rule


def _check_index_dtype(dtype: str) -> None:
    """The width of indices is not judged."""
    need(dtype in ("int32", "int64"), "with indices of this dtype")


def _median(op: str) -> Rule:
    def rule(x: Tensor, axis: Any = None, keepdim: bool = False, mode: str = "avg") -> Mapped:
        if mode == "avg":
            return along(op.replace("median", "quantile"), x, axis, keepdim, q=0.5)
        need(mode == "min" and axis is None, "with the median's indices")
        return along(op, x, axis, keepdim)

    return rule


def _quantile(op: str) -> Rule:
    def rule(
        x: Tensor, q: Any, axis: Any = None, keepdim: bool = False, interpolation: str = "linear"
    ) -> Mapped:
        need(isinstance(q, int | float), "with a list or a tensor for q")
        return along(op, x, axis, keepdim, q=q, interpolation=interpolation)

    return rule


def _scanned(x: Tensor, axis: Any) -> tuple[Tensor, Any]:
    """With no axis it is flattened."""
    need(x.ndim or axis is None, "along an axis of a scalar")
    return (x.reshaped([x.size]), 0) if axis is None else (x, number(axis, 0))


def _scan(op: str, x: Tensor, axis: Any, **attrs: Any) -> Mapped:
    x, axis = _scanned(x, axis)
    return to(op, x, axis=axis, **attrs)


def _running(op: str) -> Rule:
    def rule(x: Tensor, axis: Any = None, dtype: str = "int64") -> Mapped:
        _check_index_dtype(dtype)
        return _scan(op, x, axis)

    return rule


def _sort(op: str) -> Rule:
    def rule(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False) -> Mapped:
        need(x.ndim, "along an axis of a scalar")
        return to(op, x, axis=axis, descending=descending, stable=stable)

    return rule


def _topk(x: Tensor, k: Any, axis: Any = None, largest: bool = True, sorted: bool = True) -> Mapped:
    need(sorted, "unsorted, as its order is then open")
    axis = -1 if axis is None else axis
    if isinstance(k, Tensor):
        k = number(k, (x.shape[axis] + 1) // 2)
    return to("topk", x, k=k, axis=axis, largest=largest)


def _searchsorted(
    sorted_sequence: Tensor, values: Tensor, out_int32: bool = False, right: bool = False
) -> Mapped:
    _check_index_dtype("int32" if out_int32 else "int64")
    need(sorted_sequence.ndim == 1, "in several sequences")
    return to("searchsorted", sorted_sequence, values, side="right" if right else "left")


def _isin(x: Tensor, test_x: Tensor, assume_unique: bool = False, invert: bool = False) -> Mapped:
    need(not assume_unique, "with assume_unique, as seeded values may repeat")
    return to("isin", x, test_x, invert=invert)


RULES: Rules = {
    **each(_reduction, "mean max min all any logsumexp nanmean count_nonzero"),
    **each(_reduction, amax="max", amin="min"),
    "std": lambda x, axis=None, unbiased=True, keepdim=False: along(
        "std", x, axis, keepdim, correction=int(bool(unbiased))
    ),
    "var": lambda x, axis=None, unbiased=None, keepdim=False: along(
        "var", x, axis, keepdim, correction=int(unbiased is None or bool(unbiased))
    ),
    **each(_place_of, "argmax argmin"),
    **each(_median, "median nanmedian"),
    **each(_quantile, "quantile nanquantile"),
    **each(_running, "cummax cummin"),
    **each(_sort, "sort argsort"),
    "sum": lambda x, axis=None, dtype=None, keepdim=False: along(
        "sum", x, axis, keepdim, dtype=dtype
    ),
    "nansum": lambda x, axis=None, dtype=None, keepdim=False: along(
        "nansum", same_dtype(x, dtype), axis, keepdim
    ),
    "prod": lambda x, axis=None, keepdim=False, dtype=None: along(
        "prod", x, axis, keepdim, dtype=dtype or x.dtype
    ),
    "cumsum": lambda x, axis=None, dtype=None: _scan("cumulative_sum", x, axis, dtype=dtype),
    "cumprod": lambda x, dim=None, *, dtype=None: _scan(
        "cumulative_prod", x, dim, dtype=dtype or x.dtype
    ),
    "logcumsumexp": lambda x, axis=None, dtype=None: _scan(
        "logcumsumexp", same_dtype(x, dtype), axis
    ),
    "diff": lambda x, n=1, axis=-1, prepend=None, append=None: to(
        "diff", x, prepend, append, axis=axis, n=n
    ),
    "topk": _topk,
    "kthvalue": lambda x, k, axis=None, keepdim=False: to(
        "kthvalue", x, k=k, axis=-1 if axis is None else axis, keepdims=keepdim
    ),
    "searchsorted": _searchsorted,
    "bucketize": lambda x, sorted_sequence, out_int32=False, right=False: _searchsorted(
        sorted_sequence, x, out_int32, right
    ),
    "isin": _isin,
    "bincount": lambda x, weights=None, minlength=0: to(
        "bincount", x, weights, minlength=number(minlength, 3)
    ),
}
