"""JAX's routes for special functions."""

import math

import jax.numpy as jnp
from jax.scipy import special

from xref.adapter import Bindings, composite
from xref_adapters.common.special import clamped_logit, spherical_j0, xdivy
from xref_adapters.common.wrappers import only_with, own

BINDINGS: Bindings = {
    **own(special, "xlogy xlog1py entr expi exp1 spence"),
    "sinc": jnp.sinc,
    "logit": [
        only_with(special.logit, eps=None),
        composite(clamped_logit(jnp, special.logit), "its logit has no eps"),
    ],
    "xdivy": composite(xdivy(jnp)),
    **own(special, "erf erfc erfcx erfinv ndtr log_ndtr ndtri dawsn"),
    "erfcinv": composite(lambda x: special.ndtri(x / 2) * -math.sqrt(0.5)),
    **own(special, "gamma digamma zeta", lgamma="gammaln"),
    "polygamma": lambda x, *, n: special.polygamma(n, x),
    "mvlgamma": lambda x, *, p: special.multigammaln(x, p),
    **own(special, "beta betaln betainc", igamma="gammainc", igammac="gammaincc"),
    **own(special, "i0 i1 i0e i1e"),
    "spherical_bessel_j0": composite(spherical_j0(jnp, jnp.sin)),
}
