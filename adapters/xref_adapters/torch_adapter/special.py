"""PyTorch's routes for special functions."""

import math

import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.special import log_beta, signed_gamma, xdivy
from xref_adapters.common.wrappers import own

_betaln = log_beta(torch.lgamma)


BINDINGS: Bindings = {
    **own(torch, "sinc logit xlogy"),
    **own(torch.special, "xlog1py entr"),
    "xdivy": composite(xdivy(torch)),
    **own(torch.special, "erf erfc erfcx erfinv ndtr log_ndtr ndtri"),
    "erfcinv": composite(lambda x: torch.special.ndtri(x / 2) * -math.sqrt(0.5)),
    **own(torch, "lgamma digamma mvlgamma igamma igammac"),
    "gamma": composite(signed_gamma(torch, torch.lgamma)),
    "polygamma": lambda x, *, n: torch.polygamma(n, x),
    "zeta": torch.special.zeta,
    "betaln": composite(_betaln),
    "beta": composite(lambda a, b: torch.exp(_betaln(a, b))),
    **own(
        torch.special, "i0 i1 i0e i1e bessel_j0 bessel_j1 bessel_y0 bessel_y1 spherical_bessel_j0"
    ),
    **own(torch.special, "modified_bessel_k0 modified_bessel_k1"),
    **own(torch.special, "scaled_modified_bessel_k0 scaled_modified_bessel_k1"),
}
