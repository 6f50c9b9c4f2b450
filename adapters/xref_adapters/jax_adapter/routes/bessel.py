import jax.numpy as jnp
from jax.scipy import special

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.common.special import spherical_j0

BINDINGS: Bindings = {
    **own(special, "i0 i1 i0e i1e"),
    "spherical_bessel_j0": composite(spherical_j0(jnp, jnp.sin)),
}
