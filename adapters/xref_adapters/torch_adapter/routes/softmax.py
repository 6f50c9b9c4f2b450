from typing import Any

import torch
import torch.nn.functional as F

from xref.adapter import Bindings, composite
from xref_adapters.common.layout import named_axes
from xref_adapters.common.softmax import running_logsumexp
from xref_adapters.torch_adapter.reducing import or_along_none


def _hardmax(x: Any, *, axis: int) -> Any:
    if x.size(axis) == 0:
        return x
    return torch.zeros_like(x).scatter(axis, x.argmax(axis, keepdim=True), 1)


def _logsumexp(x: Any, *, axis: Any, keepdims: bool) -> Any:
    return torch.logsumexp(x, named_axes(axis, x.ndim), keepdims)


BINDINGS: Bindings = {
    "softmax": lambda x, *, axis: torch.softmax(x, axis),
    "softmin": lambda x, *, axis: F.softmin(x, axis),
    "log_softmax": lambda x, *, axis: torch.log_softmax(x, axis),
    "hardmax": composite(_hardmax),
    "logsumexp": or_along_none(_logsumexp),
    "logcumsumexp": running_logsumexp(torch, torch.logcumsumexp),
}
