import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.common.special import signed_gamma

BINDINGS: Bindings = {
    **own(torch, "lgamma digamma mvlgamma"),
    "gamma": composite(signed_gamma(torch, torch.lgamma)),
    "polygamma": lambda x, *, n: torch.polygamma(n, x),
    "zeta": torch.special.zeta,
}
