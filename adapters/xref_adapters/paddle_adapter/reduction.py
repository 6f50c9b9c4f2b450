"""Paddle's routes for reductions, scans, sorts and searches."""

from typing import Any

import numpy as np
import paddle

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.reduction import plain_scan
from xref_adapters.common.wrappers import own, renaming
from xref_adapters.paddle_adapter.dtypes import named


def along(function: Compute, **theirs: str) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, **attrs: Any) -> Any:
        need(axis != [])  # to Paddle no axes means all of them
        if "dtype" in attrs:
            attrs["dtype"] = named(attrs["dtype"])
        return function(x, axis=axis, keepdim=keepdims, **attrs)

    return renaming(route, **theirs)


def _std(x: Any, *, correction: float, **along: Any) -> Any:
    need(correction in (0, 1))
    return paddle.std(x, unbiased=bool(correction), **along)


def _quantile(quantile: Compute, median: Compute) -> Compute:
    def route(x: Any, *, q: float, interpolation: str, **along: Any) -> Any:
        if (q, interpolation) == (0.5, "linear") and not isinstance(along["axis"], list):
            result = median(x, **along)  # it documents a float32 result for narrower floats
            return result.astype(x.dtype) if x.is_floating_point() else result
        return quantile(x, q, interpolation=interpolation, **along)

    return route


def _allclose(x: Any, y: Any, **attrs: Any) -> Any:
    need(x.shape == y.shape)  # it does not broadcast
    return paddle.allclose(x, y, **attrs)


def _without_infinities(x: Any) -> Any:
    """It documents that an infinity of either sign goes after all boundaries."""
    need(not np.isinf(x.astype("float64").numpy()).any())
    return x


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: str) -> Any:
    need(x1.ndim == 1)
    return paddle.searchsorted(x1, _without_infinities(x2), right=side == "right", sorter=sorter)


_ALONG_AXES = {
    **own(paddle, "sum prod mean all any count_nonzero var nansum nanmean"),
    **own(paddle, "argmax argmin", max="amax", min="amin"),
}


BINDINGS: Bindings = {
    **{op: along(function) for op, function in _ALONG_AXES.items()},
    "std": along(_std),
    "quantile": along(_quantile(paddle.quantile, paddle.median)),
    "nanquantile": along(_quantile(paddle.nanquantile, paddle.nanmedian)),
    "allclose": _allclose,
    "array_equal": paddle.equal_all,
    "vector_norm": along(paddle.linalg.vector_norm, ord="p"),
    "cumulative_sum": plain_scan(paddle.cumsum, named),
    "cumulative_prod": plain_scan(paddle.cumprod, named),
    **own(paddle, "cummax cummin sort argsort topk isin bincount", argwhere="nonzero"),
    "diff": lambda x, prepend, append, *, axis, n: paddle.diff(x, n, axis, prepend, append),
    "kthvalue": renaming(paddle.kthvalue, keepdims="keepdim"),
    "searchsorted": _searchsorted,
    "bucketize": lambda x, boundaries, *, right: paddle.bucketize(
        _without_infinities(x), boundaries, right=right
    ),
}
