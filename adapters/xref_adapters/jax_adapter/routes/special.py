import jax.numpy as jnp
from jax.scipy import special

from xref.adapter import Bindings, composite
from xref_adapters.common.activation import only_with
from xref_adapters.common.naming import own
from xref_adapters.common.special import clamped_logit, xdivy

BINDINGS: Bindings = {
    **own(special, "xlogy xlog1py entr expi exp1 spence"),
    "sinc": jnp.sinc,
    "logit": [
        only_with(special.logit, eps=None),
        composite(clamped_logit(jnp, special.logit), "its logit has no eps"),
    ],
    "xdivy": composite(xdivy(jnp)),
}
