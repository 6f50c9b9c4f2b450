import jax

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "lgamma": jax.scipy.special.gammaln,
}
