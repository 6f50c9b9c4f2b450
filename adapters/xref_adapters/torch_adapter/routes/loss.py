from torch.nn import functional

from xref.adapter import Bindings, composite

BINDINGS: Bindings = {
    "mse_loss": functional.mse_loss,
    "l1_loss": functional.l1_loss,
    "smooth_l1_loss": functional.smooth_l1_loss,
    "huber_loss": functional.huber_loss,
    "l2_loss": composite(lambda x: (x * x).sum() / 2),
    "binary_cross_entropy": functional.binary_cross_entropy,
    "binary_cross_entropy_with_logits": lambda x, target, weight, pos_weight, *, reduction: (
        functional.binary_cross_entropy_with_logits(
            x, target, weight, reduction=reduction, pos_weight=pos_weight
        )
    ),
    "kl_div": functional.kl_div,
    "poisson_nll_loss": functional.poisson_nll_loss,
    "soft_margin_loss": functional.soft_margin_loss,
    "hinge_embedding_loss": functional.hinge_embedding_loss,
    "margin_ranking_loss": functional.margin_ranking_loss,
}
