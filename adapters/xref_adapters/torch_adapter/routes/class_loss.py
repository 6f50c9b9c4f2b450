import math
from typing import Any

from torch.nn import functional

from xref.adapter import Bindings, need
from xref_adapters.torch_adapter.casting import or_with_long_indices


def _row_by_row(logits: Any, labels: Any) -> Any:
    batch = logits.shape[:-1]
    need(logits.ndim and labels.shape[: len(batch)] == batch)
    rows, targets = (x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in (logits, labels))
    return functional.cross_entropy(rows, targets, reduction="none").reshape(batch)


def _with_shares(logits: Any, labels: Any) -> Any:
    need(labels.is_floating_point())  # it would take integers for classes
    return _row_by_row(logits, labels)


BINDINGS: Bindings = {
    "nll_loss": or_with_long_indices(functional.nll_loss, 1),
    "cross_entropy": or_with_long_indices(functional.cross_entropy, 1),
    "softmax_cross_entropy_with_logits": _with_shares,
    "sparse_softmax_cross_entropy_with_logits": or_with_long_indices(_row_by_row, 1),
}
