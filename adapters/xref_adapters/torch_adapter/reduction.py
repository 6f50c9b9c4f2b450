"""PyTorch's routes for reductions, scans, sorts and searches."""

from typing import Any

import torch

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common import reduction as shared
from xref_adapters.common.wrappers import native_if, own
from xref_adapters.torch_adapter.casting import dtype_named, or_with_long_indices


def _along(function: Compute) -> Compute:
    return lambda x, *, axis, keepdims, **attrs: function(x, dim=axis, keepdim=keepdims, **attrs)


def or_along_none(function: Compute) -> list[Compute | Route]:
    """For PyTorch's own operators, where `dim=[]` rightly means every axis and not none."""

    def along_none(x: Any, *, axis: Any, **attrs: Any) -> Any:
        if "keepdims" in attrs:
            return function(x.unsqueeze(-1), axis=-1, **{**attrs, "keepdims": False})
        return function(x.unsqueeze(-1), axis=-1, **attrs).squeeze(-1)

    why = "to it, no axes means all of them"
    return native_if(lambda x, *, axis, **_: axis != [], function, why, along_none)


def _along_one_or_all(along_one: Compute, of_all: Compute) -> list[Compute | Route]:
    """For a function that takes no list of axes, and has another form for a whole tensor."""

    def native(x: Any, *, axis: Any, keepdims: bool, **attrs: Any) -> Any:
        if axis is None:
            return of_all(x, **attrs).reshape([1] * x.ndim * keepdims)
        return along_one(x, dim=axis, keepdim=keepdims, **attrs)

    by_rows = shared.on_rows(torch, lambda rows, **attrs: along_one(rows, dim=1, **attrs))
    why = "its own takes one axis or all"
    return native_if(lambda x, *, axis, **_: not isinstance(axis, list), native, why, by_rows)


def _count_nonzero(x: Any, *, axis: Any, keepdims: bool) -> Any:
    counts = torch.count_nonzero(x, axis)
    # For an empty list of axes it counts everything, which no reshape should hide.
    return counts.reshape(shared.kept_shape(x, axis, True)) if keepdims and axis != [] else counts


_prod = shared.with_dtype(torch.prod, dtype_named)


def _median(function: Compute) -> list[Compute | Route]:
    return _along_one_or_all(lambda x, **along: function(x, **along).values, function)


def _scan_from(identity: int, scan: Compute) -> Compute:
    def standard(x: Any, *, axis: int | None, dtype: Any, include_initial: bool) -> Any:
        need(axis is not None or x.ndim == 1)
        totals = scan(x, axis or 0, dtype=dtype)
        if not include_initial:
            return totals
        need(x.ndim)
        shape = list(totals.shape)
        shape[axis or 0] = 1
        return torch.cat([totals.new_full(shape, identity), totals], axis or 0)

    return standard


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: str) -> Any:
    need(x1.ndim <= 1)  # more would ask for a search in each row
    return torch.searchsorted(x1, x2, side=side, sorter=sorter)


def _unique_all(x: Any) -> Any:
    values, inverse, counts = torch.unique(x, return_inverse=True, return_counts=True)
    positions = torch.arange(x.numel())
    first = torch.full_like(counts, x.numel()).scatter_reduce(0, inverse.ravel(), positions, "amin")
    return values, first, inverse, counts


BINDINGS: Bindings = {
    "sum": shared.with_dtype(_along(torch.sum), dtype_named),
    "prod": _along_one_or_all(_prod, _prod),
    "mean": _along(torch.mean),
    "all": _along(torch.all),
    "any": _along(torch.any),
    "count_nonzero": _count_nonzero,
    "max": _along(torch.amax),
    "min": _along(torch.amin),
    "aminmax": _along(torch.aminmax),
    "argmax": _along(torch.argmax),
    "argmin": _along(torch.argmin),
    "max_with_indices": _along(torch.max),
    "min_with_indices": _along(torch.min),
    "arg_max_with_value": _along(lambda x, **attrs: tuple(torch.max(x, **attrs))[::-1]),
    "arg_min_with_value": _along(lambda x, **attrs: tuple(torch.min(x, **attrs))[::-1]),
    "var": _along(torch.var),
    "std": _along(torch.std),
    "var_mean": or_along_none(_along(torch.var_mean)),
    "std_mean": or_along_none(_along(torch.std_mean)),
    "vector_norm": _along(torch.linalg.vector_norm),
    **shared.nan_skipping_composites(torch, torch.argmax),
    "nansum": or_along_none(_along(torch.nansum)),
    "nanmean": or_along_none(_along(torch.nanmean)),
    "median": _median(torch.median),
    "nanmedian": _median(torch.nanmedian),
    "quantile": _along_one_or_all(torch.quantile, torch.quantile),
    "nanquantile": _along_one_or_all(torch.nanquantile, torch.nanquantile),
    "cumulative_sum": shared.running_total(
        torch, _scan_from(0, torch.cumsum), dtype_named, own_initial=False
    ),
    "cumulative_prod": shared.running_total(
        torch, _scan_from(1, torch.cumprod), dtype_named, own_initial=False
    ),
    "cummax": lambda x, *, axis: torch.cummax(x, axis),
    "cummin": lambda x, *, axis: torch.cummin(x, axis),
    "diff": shared.differences(torch.diff),
    "sort": lambda x, *, axis, **order: torch.sort(x, dim=axis, **order).values,
    "argsort": lambda x, *, axis, **order: torch.argsort(x, dim=axis, **order),
    "sort_with_indices": lambda x, *, axis, **order: torch.sort(x, dim=axis, **order),
    "kthvalue": _along(torch.kthvalue),
    "mode": _along(torch.mode),
    "topk": lambda x, *, k, axis, largest: torch.topk(x, k, axis, largest),
    "searchsorted": or_with_long_indices(_searchsorted, 2),
    "nonzero": lambda x: torch.nonzero(x, as_tuple=True),
    **own(torch, "bucketize argwhere isin bincount histc"),
    "allclose": lambda x, y, **attrs: torch.tensor(torch.allclose(x, y, **attrs), device=x.device),
    "array_equal": lambda x, y: torch.tensor(torch.equal(x, y), device=x.device),
    "unique_values": torch.unique,
    "unique_counts": lambda x: torch.unique(x, return_counts=True),
    "unique_inverse": lambda x: torch.unique(x, return_inverse=True),
    "unique_all": composite(_unique_all, "its function gives no first positions"),
    "unique_consecutive": lambda x: torch.unique_consecutive(x, True, True),
}
