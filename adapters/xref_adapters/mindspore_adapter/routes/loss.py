from typing import Any

from mindspore import ops

from xref.adapter import Bindings, composite, need
from xref_adapters.common.activation import only_with
from xref_adapters.common.naming import own


def _binary_cross_entropy(x: Any, target: Any, weight: Any, *, reduction: str) -> Any:
    # It documents that the weight has x's shape, and reads that many elements unchecked.
    need(weight is None or weight.shape == x.shape)
    return ops.binary_cross_entropy(x, target, weight, reduction)


def _with_spread_weight(x: Any, target: Any, weight: Any, *, reduction: str) -> Any:
    need(weight is not None and weight.shape != x.shape)
    return ops.binary_cross_entropy(x, target, ops.broadcast_to(weight, x.shape), reduction)


BINDINGS: Bindings = {
    "binary_cross_entropy": [
        _binary_cross_entropy,
        composite(_with_spread_weight, "its own does not broadcast the weight"),
    ],
    **own(ops, "mse_loss l1_loss huber_loss binary_cross_entropy_with_logits"),
    **own(ops, "soft_margin_loss hinge_embedding_loss margin_ranking_loss nll_loss cross_entropy"),
    "smooth_l1_loss": lambda x, target, *, reduction, beta: ops.smooth_l1_loss(
        x, target, float(beta), reduction
    ),
    "kl_div": only_with(ops.kl_div, log_target=False),
}
