import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.common.special import log_beta

_betaln = log_beta(torch.lgamma)

BINDINGS: Bindings = {
    **own(torch, "igamma igammac"),
    "betaln": composite(_betaln),
    "beta": composite(lambda a, b: torch.exp(_betaln(a, b))),
}
