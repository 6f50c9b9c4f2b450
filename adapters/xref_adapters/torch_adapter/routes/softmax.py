from typing import Any

import torch
import torch.nn.functional as F

from xref.adapter import Bindings, composite
from xref_adapters.common.activation import only_with
from xref_adapters.common.softmax import in_any_direction


def _hardmax(x: Any, *, axis: int) -> Any:
    if x.size(axis) == 0:
        return x
    return torch.zeros_like(x).scatter(axis, x.argmax(axis, keepdim=True), 1)


def _logsumexp(x: Any, *, axis: Any, keepdims: bool) -> Any:
    return torch.logsumexp(x, list(range(x.ndim)) if axis is None else axis, keepdims)


BINDINGS: Bindings = {
    "softmax": lambda x, *, axis: torch.softmax(x, axis),
    "softmin": lambda x, *, axis: F.softmin(x, axis),
    "log_softmax": lambda x, *, axis: torch.log_softmax(x, axis),
    "hardmax": composite(_hardmax),
    "logsumexp": _logsumexp,
    "logcumsumexp": [
        only_with(lambda x, *, axis: torch.logcumsumexp(x, axis), exclusive=False, reverse=False),
        composite(in_any_direction(torch, torch.logcumsumexp), "its own runs one way only"),
    ],
}
