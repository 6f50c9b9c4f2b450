from typing import Any

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.indexing import widened
from xref_adapters.common.loss import of_floats, reduced, unchanged


def checked_pick(xp: Any) -> Compute:
    """Each row's score for its class, where indexing would let a stray class through."""

    def pick(scores: Any, classes: Any) -> Any:
        classes = widened(xp, classes)
        need(((classes >= 0) & (classes < scores.shape[-1])).all())
        return xp.take_along_axis(scores, classes[..., None], -1)[..., 0]

    return pick


def compositions(
    xp: Any, log_softmax: Compute, pick: Compute, like: Compute = unchanged
) -> Bindings:
    """`log_softmax(x)` and `pick(scores, classes)` work along the last axis."""

    def classes_last(x: Any) -> Any:
        need(len(x.shape))
        return xp.moveaxis(x, min(len(x.shape) - 1, 1), -1)

    def likelihood_loss(
        scores: Any,
        target: Any,
        weight: Any,
        *,
        ignore_index: int,
        reduction: str,
        label_smoothing: float = 0,
    ) -> Any:
        target = widened(xp, target)
        count, kept = scores.shape[-1], target != ignore_index
        need(tuple(target.shape) == tuple(scores.shape)[:-1] and 0 <= label_smoothing <= 1)
        need(weight is None or tuple(weight.shape) == (count,))
        classes = xp.where(kept, target, xp.zeros_like(target))
        weighted = scores if weight is None else scores * weight
        losses = -pick(weighted, classes)
        if label_smoothing:
            losses = losses * (1 - label_smoothing) - xp.mean(weighted, -1) * label_smoothing
        losses = xp.where(kept, losses, xp.zeros_like(losses))
        if reduction != "mean":
            return reduced(xp, losses, reduction)
        shares = xp.ones_like(losses) if weight is None else xp.take(weight, classes, 0)
        return xp.sum(losses) / xp.sum(xp.where(kept, shares, xp.zeros_like(shares)))

    def dense(logits: Any, labels: Any) -> Any:
        need(tuple(labels.shape) == tuple(logits.shape))
        return -xp.sum(labels * log_softmax(logits), -1)

    def sparse(logits: Any, labels: Any) -> Any:
        need(len(logits.shape) and tuple(labels.shape) == tuple(logits.shape)[:-1])
        return -pick(log_softmax(logits), labels)

    losses: dict[str, Compute] = {
        "nll_loss": lambda x, *rest, **attrs: likelihood_loss(classes_last(x), *rest, **attrs),
        "cross_entropy": lambda x, *rest, **attrs: likelihood_loss(
            log_softmax(classes_last(x)), *rest, **attrs
        ),
        "softmax_cross_entropy_with_logits": dense,
        "sparse_softmax_cross_entropy_with_logits": sparse,
    }
    return {name: of_floats(loss, like) for name, loss in losses.items()}
