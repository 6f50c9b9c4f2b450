from jax.scipy import special

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(special, "gamma digamma zeta", lgamma="gammaln"),
    "polygamma": lambda x, *, n: special.polygamma(n, x),
    "mvlgamma": lambda x, *, p: special.multigammaln(x, p),
}
