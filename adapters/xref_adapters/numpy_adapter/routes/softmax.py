from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.attributes import axes
from xref_adapters.common.softmax import hardmax, running_logsumexp
from xref_adapters.numpy_adapter.casting import floating
from xref_adapters.numpy_adapter.scipy_special import composites, scipy_route, scipy_special


def _shifted(x: Any, axis: int, sign: int = 1) -> Any:
    x = floating(x) if sign > 0 else -floating(x)
    return x - np.max(x, axis, keepdims=True) if x.size else x


def _softmax(x: Any, *, axis: int, sign: int = 1) -> Any:
    weights = np.exp(_shifted(x, axis, sign))
    return weights / np.sum(weights, axis, keepdims=True)


def _log_softmax(x: Any, *, axis: int) -> Any:
    if not x.ndim and axis in (0, -1):
        return _log_softmax(x.reshape(1), axis=axis).reshape(())
    shifted = _shifted(x, axis)
    if not x.size:
        return shifted - np.sum(shifted, axis, keepdims=True)
    # The largest weight is 1, and is kept out of the sum so that a small rest survives.
    weights = np.exp(shifted)
    first = np.argmax(shifted, axis, keepdims=True)
    np.put_along_axis(weights, first, np.take_along_axis(shifted, first, axis), axis)
    return shifted - np.log1p(np.sum(weights, axis, keepdims=True))


BINDINGS: Bindings = {
    **composites(
        {
            "softmax": _softmax,
            "softmin": lambda x, *, axis: _softmax(x, axis=axis, sign=-1),
            "log_softmax": _log_softmax,
            "hardmax": hardmax(np),
        }
    ),
    "logsumexp": [
        lambda x, *, axis, keepdims: np.logaddexp.reduce(x, axes(axis), keepdims=keepdims),
        scipy_route(
            lambda x, *, axis, keepdims: scipy_special().logsumexp(x, axes(axis), keepdims=keepdims)
        ),
    ],
    "logcumsumexp": running_logsumexp(np, np.logaddexp.accumulate),
}
