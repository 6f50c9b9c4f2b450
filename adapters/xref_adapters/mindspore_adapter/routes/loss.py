from mindspore import ops

from xref.adapter import Bindings
from xref_adapters.common.activation import only_with
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(ops, "mse_loss l1_loss huber_loss binary_cross_entropy binary_cross_entropy_with_logits"),
    **own(ops, "soft_margin_loss hinge_embedding_loss margin_ranking_loss nll_loss cross_entropy"),
    "smooth_l1_loss": lambda x, target, *, reduction, beta: ops.smooth_l1_loss(
        x, target, float(beta), reduction
    ),
    "kl_div": only_with(ops.kl_div, log_target=False),
}
