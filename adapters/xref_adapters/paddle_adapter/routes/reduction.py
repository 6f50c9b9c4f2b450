from typing import Any

import numpy as np
import paddle

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.naming import own, renaming
from xref_adapters.paddle_adapter.dtypes import named


def _along(function: Compute, **theirs: str) -> Compute:
    def route(x: Any, *, axis: Any, keepdims: bool, **attrs: Any) -> Any:
        need(axis != [])  # to Paddle no axes means all of them
        if "dtype" in attrs:
            attrs["dtype"] = named(attrs["dtype"])
        return function(x, axis=axis, keepdim=keepdims, **attrs)

    return renaming(route, **theirs)


def _std(x: Any, *, correction: float, **along: Any) -> Any:
    need(correction in (0, 1))
    return paddle.std(x, unbiased=bool(correction), **along)


def _running(function: Compute) -> Compute:
    def route(x: Any, *, axis: int | None, dtype: str | None = None, **ways: bool) -> Any:
        need(not any(ways.values()) and (axis is not None or x.ndim == 1))
        return function(x, axis or 0, dtype=named(dtype))

    return route


def _without_infinities(x: Any) -> Any:
    """It documents that an infinity of either sign goes after all boundaries."""
    need(not np.isinf(x.astype("float64").numpy()).any())
    return x


def _searchsorted(x1: Any, x2: Any, sorter: Any, *, side: str) -> Any:
    need(x1.ndim == 1)
    return paddle.searchsorted(x1, _without_infinities(x2), right=side == "right", sorter=sorter)


BINDINGS: Bindings = {
    **{
        op: _along(function)
        for op, function in own(
            paddle,
            "sum prod mean all any count_nonzero argmax argmin logsumexp var nansum nanmean",
            max="amax",
            min="amin",
        ).items()
    },
    "std": _along(_std),
    "vector_norm": _along(paddle.linalg.vector_norm, ord="p"),
    "cumulative_sum": _running(paddle.cumsum),
    "cumulative_prod": _running(paddle.cumprod),
    **own(paddle, "cummax cummin sort argsort topk isin bincount", argwhere="nonzero"),
    "diff": lambda x, prepend, append, *, axis, n: paddle.diff(x, n, axis, prepend, append),
    "kthvalue": renaming(paddle.kthvalue, keepdims="keepdim"),
    "searchsorted": _searchsorted,
    "bucketize": lambda x, boundaries, *, right: paddle.bucketize(
        _without_infinities(x), boundaries, right=right
    ),
}
