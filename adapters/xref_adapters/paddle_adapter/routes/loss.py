from typing import Any

import paddle.nn.functional as F

from xref.adapter import Bindings
from xref_adapters.common.naming import own, renaming


def _with_logits(x: Any, target: Any, weight: Any, pos_weight: Any, *, reduction: str) -> Any:
    return F.binary_cross_entropy_with_logits(x, target, weight, reduction, pos_weight)


BINDINGS: Bindings = {
    **own(F, "mse_loss l1_loss binary_cross_entropy kl_div nll_loss"),
    **own(F, "soft_margin_loss hinge_embedding_loss margin_ranking_loss"),
    "huber_loss": F.smooth_l1_loss,  # by default its smooth_l1_loss is Huber's
    "binary_cross_entropy_with_logits": _with_logits,
    "poisson_nll_loss": renaming(F.poisson_nll_loss, eps="epsilon"),
}
