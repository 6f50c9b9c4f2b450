from typing import Any

import paddle.nn.functional as F

from xref.adapter import Bindings, need
from xref_adapters.common.naming import own, renaming


def _with_logits(x: Any, target: Any, weight: Any, pos_weight: Any, *, reduction: str) -> Any:
    return F.binary_cross_entropy_with_logits(x, target, weight, reduction, pos_weight)


def _smooth_l1_loss(x: Any, target: Any, *, reduction: str, beta: float) -> Any:
    need(beta != 0)
    return F.smooth_l1_loss(x, target, reduction, beta, is_huber=False)


def _cross_entropy(
    x: Any, target: Any, weight: Any, *, label_smoothing: float, **attrs: Any
) -> Any:
    need(x.ndim == 2 and label_smoothing == 0)
    return F.cross_entropy(x, target, weight, **attrs)


BINDINGS: Bindings = {
    **own(F, "mse_loss l1_loss binary_cross_entropy kl_div nll_loss"),
    **own(F, "soft_margin_loss hinge_embedding_loss margin_ranking_loss"),
    "cross_entropy": _cross_entropy,
    "smooth_l1_loss": _smooth_l1_loss,
    "huber_loss": F.smooth_l1_loss,  # by default its smooth_l1_loss is Huber's
    "binary_cross_entropy_with_logits": _with_logits,
    "poisson_nll_loss": renaming(F.poisson_nll_loss, eps="epsilon"),
}
