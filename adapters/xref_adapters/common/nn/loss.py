"""Losses composed of elementwise steps and a reduction."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.indexing import widened
from xref_adapters.common.stability import damping, in_float32, is_float, without_overflow


def reduced(xp: Any, losses: Any, reduction: str) -> Any:
    if reduction == "none":
        return losses
    return xp.sum(losses) if reduction == "sum" else without_overflow(xp, xp.mean, losses)


def of_floats(xp: Any, loss: Compute) -> Route:
    def route(x: Any, *others: Any, **attrs: Any) -> Any:
        need(is_float(x))
        result = loss(x, *others, **attrs)
        return np.asarray(result, x.dtype) if xp is np else result  # NumPy 1 widens a scalar

    return composite(in_float32(xp, route))


def fitting(x: Any, target: Any, *weights: Any) -> None:
    need(tuple(x.shape) == tuple(target.shape))
    for weight in weights:
        if weight is not None:
            pairs = zip(tuple(weight.shape)[::-1], tuple(x.shape)[::-1], strict=False)
            need(len(weight.shape) <= len(x.shape) and all(w in (1, n) for w, n in pairs))


@dataclass(frozen=True)
class _Losses:
    xp: Any
    softplus: Compute

    def _hinge(self, x: Any) -> Any:
        return self.xp.where(x < 0, self.xp.zeros_like(x), x)

    def mse_loss(self, x: Any, target: Any, *, reduction: str) -> Any:
        xp, gap = self.xp, x - target
        if reduction != "mean":
            return reduced(xp, xp.square(gap), reduction)
        scale = xp.reshape(damping(xp, gap, None), ())
        return xp.mean(xp.square(gap / scale)) * scale * scale

    def l1_loss(self, x: Any, target: Any, *, reduction: str) -> Any:
        return reduced(self.xp, self.xp.abs(x - target), reduction)

    def _smoothed(self, gap: Any, width: float) -> Any:
        size = self.xp.abs(gap)
        if width == 0:
            return size
        inner = self.xp.where(size < width, gap, self.xp.zeros_like(gap))
        return self.xp.where(size < width, inner * (inner / (2 * width)), size - width / 2)

    def smooth_l1_loss(self, x: Any, target: Any, *, reduction: str, beta: float) -> Any:
        need(beta >= 0)
        return reduced(self.xp, self._smoothed(x - target, beta), reduction)

    def huber_loss(self, x: Any, target: Any, *, reduction: str, delta: float) -> Any:
        need(0 < delta < math.inf)
        return reduced(self.xp, self._smoothed(x - target, delta) * delta, reduction)

    def l2_loss(self, x: Any) -> Any:
        return self.xp.sum(x * (x / 2))

    def binary_cross_entropy(self, x: Any, target: Any, weight: Any, *, reduction: str) -> Any:
        fitting(x, target, weight)
        xp = self.xp
        hits, misses = (
            xp.where(logarithm < -100, xp.zeros_like(x) - 100, logarithm)
            for logarithm in (xp.log(x), xp.log1p(-x))
        )
        losses = -(target * hits + (1 - target) * misses)
        return reduced(xp, losses if weight is None else losses * weight, reduction)

    def binary_cross_entropy_with_logits(
        self, x: Any, target: Any, weight: Any, pos_weight: Any, *, reduction: str
    ) -> Any:
        fitting(x, target, weight, pos_weight)
        positive = target if pos_weight is None else target * pos_weight
        losses = positive * self.softplus(-x) + (1 - target) * self.softplus(x)
        return reduced(self.xp, losses if weight is None else losses * weight, reduction)

    def kl_div(self, x: Any, target: Any, *, reduction: str, log_target: bool) -> Any:
        xp = self.xp
        if log_target:
            losses = xp.exp(target) * (target - x)
        else:
            losses = target * (xp.log(xp.where(target == 0, xp.ones_like(target), target)) - x)
        if reduction == "batchmean":
            count = x.shape[0] if len(x.shape) else 1
            return without_overflow(xp, lambda terms: xp.sum(terms) / count, losses)
        return reduced(xp, losses, reduction)

    def poisson_nll_loss(
        self, x: Any, target: Any, *, log_input: bool, full: bool, eps: float, reduction: str
    ) -> Any:
        xp = self.xp
        losses = xp.exp(x) - target * x if log_input else x - target * xp.log(x + eps)
        if full:
            stirling = target * xp.log(target) - target + xp.log(target * math.tau) / 2
            losses = losses + xp.where(target <= 1, xp.zeros_like(stirling), stirling)
        return reduced(xp, losses, reduction)

    def sigmoid_focal_loss(
        self, x: Any, target: Any, normalizer: Any, *, alpha: float, gamma: float, reduction: str
    ) -> Any:
        fitting(x, target)
        xp, above, below = self.xp, self.softplus(x), self.softplus(-x)
        missed = target * xp.exp(-above) + (1 - target) * xp.exp(-below)
        weight = (alpha * target + (1 - alpha) * (1 - target)) * missed**gamma
        losses = weight * (target * below + (1 - target) * above)
        if normalizer is not None:
            need(tuple(normalizer.shape) in ((), (1,)))
            losses = losses / xp.reshape(normalizer, ())
        return reduced(xp, losses, reduction)

    def soft_margin_loss(self, x: Any, target: Any, *, reduction: str) -> Any:
        fitting(x, target)
        return reduced(self.xp, self.softplus(-target * x), reduction)

    def hinge_embedding_loss(self, x: Any, target: Any, *, margin: float, reduction: str) -> Any:
        return reduced(self.xp, self.xp.where(target == 1, x, self._hinge(margin - x)), reduction)

    def margin_ranking_loss(
        self, x1: Any, x2: Any, target: Any, *, margin: float, reduction: str
    ) -> Any:
        need(len(x1.shape) == len(x2.shape) == len(target.shape))
        return reduced(self.xp, self._hinge(margin - target * (x1 - x2)), reduction)


def elementwise_losses(xp: Any, softplus: Compute) -> dict[str, Route]:
    losses = _Losses(xp, softplus)
    names = (name for name in vars(_Losses) if not name.startswith("_"))
    return {name: of_floats(xp, getattr(losses, name)) for name in names}


def checked_pick(xp: Any) -> Compute:
    """Each row's score for its class, where indexing would let a stray class through."""

    def pick(scores: Any, classes: Any) -> Any:
        classes = widened(xp, classes)
        need(((classes >= 0) & (classes < scores.shape[-1])).all())
        return xp.take_along_axis(scores, classes[..., None], -1)[..., 0]

    return pick


def class_losses(xp: Any, log_softmax: Compute, pick: Compute) -> Bindings:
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
        total = xp.sum(xp.where(kept, shares, xp.zeros_like(shares)))
        return without_overflow(xp, lambda terms: xp.sum(terms) / total, losses)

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
    return {name: of_floats(xp, loss) for name, loss in losses.items()}
