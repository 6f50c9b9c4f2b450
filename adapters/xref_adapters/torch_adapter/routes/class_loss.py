import math
from typing import Any

from torch.nn import functional

from xref.adapter import Bindings, Compute, need


def _with_long_target(loss: Compute) -> Compute:
    """Any integer dtype may name a class, and PyTorch takes few."""
    return lambda x, target, weight, **attrs: loss(x, target.long(), weight, **attrs)


def _row_by_row(logits: Any, labels: Any) -> Any:
    batch = logits.shape[:-1]
    need(logits.ndim and labels.shape[: len(batch)] == batch)
    rows, targets = (x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in (logits, labels))
    return functional.cross_entropy(rows, targets, reduction="none").reshape(batch)


BINDINGS: Bindings = {
    "nll_loss": _with_long_target(functional.nll_loss),
    "cross_entropy": _with_long_target(functional.cross_entropy),
    "softmax_cross_entropy_with_logits": _row_by_row,
    "sparse_softmax_cross_entropy_with_logits": lambda x, labels: _row_by_row(x, labels.long()),
}
