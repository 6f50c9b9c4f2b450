from typing import Any

import paddle.nn.functional as F

from xref.adapter import Bindings, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.naming import own, renaming


def _with_logits(x: Any, target: Any, weight: Any, pos_weight: Any, *, reduction: str) -> Any:
    return F.binary_cross_entropy_with_logits(x, target, weight, reduction, pos_weight)


def _smooth_l1_loss(x: Any, target: Any, *, reduction: str, beta: float) -> Any:
    need(beta > 0)  # it documents that it ignores others
    return F.smooth_l1_loss(x, target, reduction, beta, is_huber=False)


def _huber_loss(x: Any, target: Any, *, reduction: str, delta: float) -> Any:
    need(delta > 0)
    return F.smooth_l1_loss(x, target, reduction, delta)  # which by default is Huber's


def _cross_entropy(x: Any, target: Any, weight: Any, *, ignore_index: int, reduction: str) -> Any:
    need(x.ndim == 2 and target.ndim == 1)  # its classes lie last, and a target may have their axis
    need(ignore_index >= 0 or (target != ignore_index).all())  # a negative one means none
    return F.cross_entropy(x, target, weight, ignore_index, reduction)


BINDINGS: Bindings = {
    **own(F, "mse_loss l1_loss binary_cross_entropy kl_div nll_loss"),
    **own(F, "soft_margin_loss hinge_embedding_loss margin_ranking_loss"),
    "cross_entropy": only_with(_cross_entropy, label_smoothing=0),
    "smooth_l1_loss": _smooth_l1_loss,
    "huber_loss": _huber_loss,
    "binary_cross_entropy_with_logits": _with_logits,
    "poisson_nll_loss": renaming(F.poisson_nll_loss, eps="epsilon"),
}
