"""Paddle's routes for special functions."""

from typing import Any

import paddle

from xref.adapter import Bindings, Compute, Route, need
from xref_adapters.common.wrappers import native_if, own


def _logit(x: Any, *, eps: float | None) -> Any:
    if eps == 0:  # its way to say no limits, where the operator's are 0 and 1
        values = x.astype("float64").numpy()
        need(not ((values < 0) | (values > 1)).any())
    return paddle.logit(x, eps)


def _of_one_shape(function: Compute) -> list[Compute | Route]:
    """For a function that neither broadcasts nor checks its operands' shapes."""

    def spread(x: Any, y: Any) -> Any:
        shape = paddle.broadcast_shape(x.shape, y.shape)
        return function(*(t if t.shape == shape else t.broadcast_to(shape) for t in (x, y)))

    why = "its own does not broadcast"
    return native_if(lambda x, y: x.shape == y.shape, function, why, spread)


BINDINGS: Bindings = {
    **own(paddle, "sinc erf erfinv lgamma digamma polygamma", mvlgamma="multigammaln"),
    "logit": _logit,
    "igamma": _of_one_shape(paddle.gammainc),
    "igammac": _of_one_shape(paddle.gammaincc),
    **own(paddle, "i0 i0e i1 i1e"),
}
