import math
from typing import Any

from torch.nn import functional

from xref.adapter import Bindings, Compute, Route, need
from xref_adapters.torch_adapter.casting import or_with_long_indices


def _row_by_row(logits: Any, labels: Any) -> Any:
    batch = logits.shape[:-1]
    need(logits.ndim and labels.shape[: len(batch)] == batch)
    rows, targets = (x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in (logits, labels))
    return functional.cross_entropy(rows, targets, reduction="none").reshape(batch)


def _with_shares(logits: Any, labels: Any) -> Any:
    need(labels.is_floating_point())  # it would take integers for classes
    return _row_by_row(logits, labels)


def _with_classes(loss: Compute) -> list[Compute | Route]:
    def route(logits: Any, labels: Any, *more: Any, **attrs: Any) -> Any:
        need(not labels.is_floating_point())  # it would take floats for shares
        return loss(logits, labels, *more, **attrs)

    return or_with_long_indices(route, 1)


BINDINGS: Bindings = {
    "nll_loss": or_with_long_indices(functional.nll_loss, 1),
    "cross_entropy": _with_classes(functional.cross_entropy),
    "softmax_cross_entropy_with_logits": _with_shares,
    "sparse_softmax_cross_entropy_with_logits": _with_classes(_row_by_row),
}
